package kueue

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestFlavorMatches(t *testing.T) {
	const (
		tainted   = "nodeTaints: [{key: gpu, effect: NoSchedule}]"
		tolerates = "tolerations: [{key: gpu, operator: Exists}]"
		inZoneA   = "nodeLabels: {zone: a}"
	)
	term := func(key, value string) string {
		return "{matchExpressions: [{key: " + key + ", operator: In, values: [" + value + "]}]}"
	}
	requires := func(terms string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" +
			terms + "]}}}"
	}
	for name, c := range map[string]struct {
		flavor, pod string
		want        bool
	}{
		"an untolerated taint":           {tainted, "", false},
		"the pod tolerates the taint":    {tainted, tolerates, true},
		"the flavor adds the toleration": {tainted + ", " + tolerates, "", true},
		"a taint that only prefers":      {"nodeTaints: [{key: gpu, effect: PreferNoSchedule}]", "", true},
		"a selector with another value":  {inZoneA, "nodeSelector: {zone: b}", false},
		"a selector on another label":    {inZoneA, "nodeSelector: {disk: ssd}", true},
		"affinity with another value":    {inZoneA, requires(term("zone", "b")), false},
		"affinity on another label":      {inZoneA, requires(term("disk", "ssd")), true},
		"one matching term is enough":    {inZoneA, requires(term("zone", "b") + ", " + term("zone", "a")), true},
	} {
		t.Run(name, func(t *testing.T) {
			var flavor queues.Flavor
			testcheck.NoError(t, yaml.Unmarshal([]byte("{"+c.flavor+"}"), &flavor))
			var pod corev1.PodSpec
			testcheck.NoError(t, yaml.Unmarshal([]byte("{"+c.pod+"}"), &pod))
			testcheck.Equal(t, "matches", c.want, flavorMatches(&flavor, &pod))
		})
	}
}

func TestBorrowingHeight(t *testing.T) {
	_, set, _ := build(t, openQueue("a", "cohortName: mid", reservedQuota("4"))+
		object("Cohort", "mid", "parentName: top", reservedQuota("2"))+object("Cohort", "top", reservedQuota("10")))
	for name, c := range map[string]struct {
		millicores     int64
		wantHeight     int
		wantMayReclaim bool
	}{
		"within the nominal quota": {4000, 0, true},
		"within the parent":        {6000, 1, true},
		"within the root":          {7000, 2, false},
		"more than the tree has":   {17000, 2, false},
	} {
		height, mayReclaim := borrowingHeight(queues.Usage{}, clusterQueueIn(set, "a"), reservedCPU, c.millicores)
		testcheck.Equal(t, name+": height", c.wantHeight, height)
		testcheck.Equal(t, name+": may reclaim", c.wantMayReclaim, mayReclaim)
	}
}
