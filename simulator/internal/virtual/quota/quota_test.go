package quota

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state/statetest"
)

func newTracker(t *testing.T, enforceClusterQuotas bool, manifests string) (*statetest.Cluster, *Tracker) {
	c := statetest.New(t, statetest.Group("g", "maxSize: 9"))
	tracker := NewTracker(c.State, enforceClusterQuotas)
	c.Apply(manifests)
	return c, tracker
}

func quotaOf(spec string) string {
	return "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: a}, spec: " + spec + "}"
}

func TestHowManyPodsAreAdmitted(t *testing.T) {
	const clusterQuota = `{apiVersion: quota.openshift.io/v1, kind: ClusterResourceQuota, metadata: {name: w},
  spec: {selector: {labels: {matchLabels: {kubernetes.io/metadata.name: a}}}, quota: {hard: {pods: 1}}}}`
	for name, test := range map[string]struct {
		manifests string
		enforce   bool
		want      int
	}{
		"as many as fit":                 {testjobs.Quota("a", 5), true, 2},
		"any under another's quota":      {testjobs.Quota("b", 0), true, 9},
		"any outside the quota's scopes": {quotaOf("{hard: {pods: 0}, scopes: [Terminating]}"), true, 9},
		"none without a needed request":  {quotaOf("{hard: {requests.cpu: 99}}"), true, 0},
		"a cluster quota's":              {clusterQuota, true, 1},
		"any if its webhook is down":     {clusterQuota, false, 9},
	} {
		c, tracker := newTracker(t, test.enforce, test.manifests)
		class := c.Class("a", 2, "")
		for c.PodCount() < 9 && tracker.Check(class) == nil {
			c.AddPodOf(class)
		}
		testcheck.Equal(t, name, test.want, c.PodCount())
	}
}

func TestUsageFollowsPodsAndOutlastsAChangeOfThePolicy(t *testing.T) {
	c, tracker := newTracker(t, true, testjobs.Quota("a", 8))
	class := c.Class("a", 4, "")
	first := c.AddPodOf(class)
	c.Apply(testjobs.Quota("a", 6))
	testfiles.WantError(t, tracker.Check(class), "used: requests.nvidia.com/gpu=4, limited: requests.nvidia.com/gpu=6")
	testcheck.Equal(t, "the short key", "requests.nvidia.com/gpu", tracker.Shortages([]Pods{{class, 1}})[0].Key)
	testcheck.Equal(t, "the namespaces of the new quota", []string{"a"}, tracker.TakeChanges()[0].Namespaces)
	testcheck.Equal(t, "changes when nothing has changed", 0, len(tracker.TakeChanges()))
	c.DeletePod(first, state.Succeeded)
	testcheck.NoError(t, tracker.Check(class))
}

func TestAFinishedPodCountsOnlyUnderCountPods(t *testing.T) {
	for key, wantRefused := range map[string]bool{"count/pods": true, "pods": false} {
		c, tracker := newTracker(t, true, quotaOf("{hard: {"+key+": 1}}"))
		tracker.AddFinishedPods(c.Namespace("a"), 1)
		testcheck.Equal(t, key, wantRefused, tracker.Check(c.Class("a", 1, "")) != nil)
	}
}
