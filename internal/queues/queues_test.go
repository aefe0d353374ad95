package queues

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

const cpu = corev1.ResourceCPU

var (
	reserved = &Flavor{Name: "reserved", NodeLabels: map[string]string{"pool": "reserved"}}
	spot     = &Flavor{Name: "spot", NodeLabels: map[string]string{"pool": "spot"}}

	reservedCPU = FlavorResource{Flavor: "reserved", Resource: cpu}
	spotCPU     = FlavorResource{Flavor: "spot", Resource: cpu}
)

// newQueue returns a queue of any kind, without limits.
func newQueue(kind, name string) *Queue {
	if kind == KAIQueue {
		return &Queue{Object: corev1.ObjectReference{APIVersion: KAIGroup + "/v2", Kind: "Queue", Name: name}}
	}
	return &Queue{Object: corev1.ObjectReference{Kind: kind, Name: name}}
}

// newCPUQueue returns a queue that has the same limit on CPU in each of some flavors.
func newCPUQueue(kind, name string, parent *Queue, limit Limit, flavors ...*Flavor) *Queue {
	q := newQueue(kind, name)
	q.Parent = parent
	q.Limits = map[FlavorResource]Limit{}
	for _, flavor := range flavors {
		q.Limits[FlavorResource{Flavor: flavor.Name, Resource: cpu}] = limit
	}
	q.ResourceGroups = []ResourceGroup{{Resources: []corev1.ResourceName{cpu}, Flavors: flavors}}
	return q
}

// fixedLimit returns the limit of a queue that cannot borrow.
func fixedLimit(quota int64) Limit { return Limit{SubtreeQuota: quota, MaxUsage: quota} }

func namesOf(list []*Queue) (names []string) {
	for _, q := range list {
		names = append(names, q.Object.Name)
	}
	return names
}

func TestKindOf(t *testing.T) {
	for name, c := range map[string]struct{ apiVersion, kind, want string }{
		"Kueue's queue":   {"kueue.x-k8s.io/v1beta2", "ClusterQueue", ClusterQueue},
		"Kueue's cohort":  {"kueue.x-k8s.io/v1beta2", "Cohort", Cohort},
		"Volcano's queue": {"scheduling.volcano.sh/v1beta1", "Queue", VolcanoQueue},
		"KAI's queue":     {"scheduling.run.ai/v2", "Queue", KAIQueue},
		"not a queue":     {"v1", "ResourceQuota", ""},
	} {
		testcheck.Equal(t, name, c.want, KindOf(corev1.ObjectReference{APIVersion: c.apiVersion, Kind: c.kind}))
	}
}

func TestIsGangSchedulerQueue(t *testing.T) {
	for kind, want := range map[string]bool{ClusterQueue: false, Cohort: false, VolcanoQueue: true, KAIQueue: true} {
		testcheck.Equal(t, kind, want, newQueue(kind, "q").IsGangSchedulerQueue())
	}
}

func TestFlavorResourcesAreSortedByResourceFirst(t *testing.T) {
	reservedMemory := FlavorResource{Flavor: "reserved", Resource: corev1.ResourceMemory}
	q := &Queue{Limits: map[FlavorResource]Limit{reservedMemory: {}, spotCPU: {}, reservedCPU: {}}}
	testcheck.Equal(t, "order", []FlavorResource{reservedCPU, spotCPU, reservedMemory}, q.FlavorResources())
}

func TestCovers(t *testing.T) {
	for name, c := range map[string]struct {
		kind     string
		resource corev1.ResourceName
		want     bool
	}{
		"a listed resource":         {ClusterQueue, cpu, true},
		"another resource":          {ClusterQueue, corev1.ResourceMemory, false},
		"KAI covers whole GPUs":     {KAIQueue, "amd.com/gpu", true},
		"KAI covers MIG instances":  {KAIQueue, "nvidia.com/mig-3g.20gb", true},
		"Kueue does not merge GPUs": {ClusterQueue, "amd.com/gpu", false},
	} {
		q := newQueue(c.kind, "q")
		q.ResourceGroups = []ResourceGroup{{Resources: []corev1.ResourceName{cpu, resources.FractionalGPU}}}
		testcheck.Equal(t, name, c.want, q.Covers(c.resource))
	}
}

func TestIsUsedBy(t *testing.T) {
	group := ResourceGroup{Resources: []corev1.ResourceName{cpu}}
	testcheck.Equal(t, "with some CPU", true, group.IsUsedBy(resources.Amounts{cpu: 1}))
	testcheck.Equal(t, "with no CPU", false, group.IsUsedBy(resources.Amounts{cpu: 0, "memory": 1}))
}

func TestFlavorsOf(t *testing.T) {
	unlabelled := &Flavor{Name: "unlabelled"}
	for name, c := range map[string]struct{ flavors, want []*Flavor }{
		"the only flavor matches":        {[]*Flavor{spot}, []*Flavor{spot}},
		"the only flavor does not match": {[]*Flavor{reserved}, nil},
		"the most specific comes first":  {[]*Flavor{unlabelled, reserved, spot}, []*Flavor{spot, unlabelled}},
	} {
		got := ResourceGroup{Flavors: c.flavors}.FlavorsOf(labels.Set{"pool": "spot", "zone": "a"})
		testcheck.Equal(t, name, c.want, got)
	}
}
