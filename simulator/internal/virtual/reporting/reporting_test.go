package reporting

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state/statetest"
)

// notingAuditor notes what it is told.
type notingAuditor struct{ notes []string }

func (a *notingAuditor) Observe(object metav1.Object, gone bool) {
	a.notes = append(a.notes, fmt.Sprint(object.GetName(), " gone=", gone))
}

func (a *notingAuditor) ObserveReplica(pod, _ *corev1.Pod, gone bool) { a.Observe(pod, gone) }

func (a *notingAuditor) Granted(_ string, nodes []string) {
	a.notes = append(a.notes, "granted "+nodes[0])
}

func (a *notingAuditor) Removed(node string) { a.notes = append(a.notes, "removed "+node) }

func TestTheAuditorHearsOfEachChange(t *testing.T) {
	c, auditor := statetest.New(t, statetest.Group("g", "maxSize: 9")), &notingAuditor{}
	feed := NewFeed(c.Timeline, func(_ time.Time, event recorder.Event) { c.Record(event) })
	reporter := New(c.State, feed, auditor)
	c.Apply(testjobs.Quota("a", 8))
	for _, test := range []struct {
		name   string
		change func()
		want   []string
	}{
		{"a quota that goes", func() { c.Apply("") }, []string{"gpus gone=true"}},
		{"a new node", func() { c.AddNode("g") }, []string{"granted g-1", "g-1 gone=false"}},
		{"a pod that is bound", func() { c.Bind(c.AddPodOf(c.Class("a", 1, "")), c.Node("g-1")) },
			[]string{"pod-2 gone=false"}},
		{
			"a node that goes with its pod", func() { c.DeleteNode(c.Node("g-1")) },
			[]string{"removed g-1", "g-1 gone=true", "pod-2 gone=true"},
		},
		{
			"a custom object", func() { reporter.ReportManifest(statetest.Objects(t, testjobs.Flavor)[0], false) },
			[]string{"any gone=false"},
		},
	} {
		auditor.notes = nil
		test.change()
		testcheck.Equal(t, test.name, test.want, auditor.notes)
	}
	want := []recorder.Granted{{Group: "g", Nodes: []string{"g-1"}}}
	testcheck.Equal(t, "the recorder's grants", want, statetest.Recorded[recorder.Granted](c))
	testcheck.Equal(t, "its changes of pods", 2, len(statetest.Recorded[recorder.PodChanged](c)))
}
