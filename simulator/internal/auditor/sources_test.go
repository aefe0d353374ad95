package auditor

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/nodegroup"
)

// with shows the auditor an object of one of the platforms.
func (p fixture) with(kind, name, spec string) fixture {
	object := &unstructured.Unstructured{}
	text := fmt.Sprintf("{kind: %s, metadata: {name: %s, namespace: a, uid: %[2]s}, spec: {%s}}", kind, name, spec)
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		panic(err)
	}
	c := change[*unstructured.Unstructured]{object: object}
	switch kind {
	case "Tenant":
		p.onCapsule(c)
	case "Queue":
		p.onVolcanoQueue(c)
	case "KAIQueue":
		p.onKAIQueue(c)
	case "PodGroup":
		p.onPodGroup(c)
	case "ProvisioningRequest", "CapacityBuffer":
		p.onRequest(c)
	default:
		p.onKueue(c)
	}
	return p
}

func TestTheLargestGrantThatPassesEachSource(t *testing.T) {
	owned := func(by nodegroup.Tenant) fixture {
		return newFixture("", "999").withGroup(func(g *nodegroup.Spec) { g.Tenant = by })
	}
	queue := func(terms string) string {
		return "cohortName: lab, resourceGroups: [{coveredResources: [cpu], " +
			"flavors: [{name: any, resources: [{name: cpu, " + terms + "}]}]}]"
	}
	cohort := func(own, other string) fixture {
		return owned(nodegroup.Tenant{ClusterQueue: "own"}).with("ResourceFlavor", "any", "").
			with("ClusterQueue", "own", queue(own)).with("ClusterQueue", "other", queue(other))
	}
	const eight = "nominalQuota: 8"
	admitted := func(pod *corev1.Pod) { pod.Labels = labels.Set{"kueue.x-k8s.io/cluster-queue-name": "other"} }
	submitted := func(pod *corev1.Pod) { pod.Annotations = labels.Set{"scheduling.volcano.sh/queue-name": "v"} }

	inKAI := func(pod *corev1.Pod) { pod.Labels = labels.Set{"kai.scheduler/queue": "k"} }
	kaiCPU := func(millicores int) string {
		return fmt.Sprintf("resources: {cpu: {limit: %d}, gpu: {limit: -1}, memory: {limit: -1}}", millicores)
	}
	gang := func(minMember int) fixture {
		member := func(pod *corev1.Pod) { pod.Annotations = labels.Set{"scheduling.k8s.io/group-name": "g"} }
		return newFixture("", "999").with("Queue", "v", "capability: {cpu: 12}").
			with("PodGroup", "g", fmt.Sprint("queue: v, minMember: ", minMember)).pods(9, "4", "", member)
	}
	twoFlavors := func(second string) fixture {
		const spec = "resourceGroups: [{coveredResources: [cpu], flavors: [" +
			"{name: one, resources: [{name: cpu, nominalQuota: 6}]}, " +
			"{name: two, resources: [{name: cpu, nominalQuota: 7}]}]}]"
		return owned(nodegroup.Tenant{ClusterQueue: "own"}).with("ResourceFlavor", "one", "").
			with("ResourceFlavor", "two", second).with("ClusterQueue", "own", spec)
	}

	capsule := owned(nodegroup.Tenant{ClusterQuota: "t"})
	capsule.with("Tenant", "t", "resourceQuotas: {items: [{hard: {cpu: 12}}]}")
	member := metav1.ObjectMeta{Name: "b", Labels: labels.Set{capsuleTenant: "t"}}
	capsule.onNamespace(change[*corev1.Namespace]{object: &corev1.Namespace{ObjectMeta: member}})

	devices := newFixture("a", "99").withGroup(func(g *nodegroup.Spec) {
		g.Devices = nodegroup.Devices{Driver: "x.io", Count: 2}
	})
	devices.quotas = timelines[quota]{}
	devices.limit(corev1.ResourceList{"x.io" + devicesSuffix: resource.MustParse("7")}, time.Time{})
	devices.deviceClasses.record("x.io", &deviceClass{selectsAll: true}, period{})

	requested := func(kind, spec string) fixture {
		p := newFixture("", "20").with(kind, "r", spec)
		container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: cores("4")}}
		template := corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}}
		p.podTemplates.record("a/t", &template, period{})
		return p
	}
	const template = "podTemplateRef: {name: t}"

	for name, c := range map[string]struct {
		fixture fixture
		want    int
	}{
		"a queue borrows from its cohort":  {cohort(eight, eight), 4},
		"up to its borrowing limit":        {cohort(eight+", borrowingLimit: 4", eight), 3},
		"and what the others lend":         {cohort(eight, eight+", lendingLimit: 3"), 2},
		"and do not use":                   {cohort(eight, eight).pods(1, "4", "other", admitted), 3},
		"but not below a cycle of cohorts": {cohort(eight, eight).with("Cohort", "lab", "parentName: lab"), 0},
		"a Capsule tenant":                 {capsule, 3},
		"a Volcano queue": {
			newFixture("", "999").with("Queue", "v", "capability: {cpu: 8}").pods(9, "4", "", submitted), 2,
		},
		"two flavors that suit the node": {twoFlavors(""), 3},
		"and one that does not":          {twoFlavors("nodeLabels: {spot: 'true'}"), 1},
		"a gang that fits its queue":     {gang(3), 3},
		"and one that does not fit":      {gang(4), 0},
		"a KAI queue": {
			newFixture("", "999").with("KAIQueue", "k", kaiCPU(8000)).pods(9, "4", "", inKAI), 2,
		},
		"and its parent": {
			newFixture("", "999").with("KAIQueue", "top", kaiCPU(4000)).
				with("KAIQueue", "k", "parentQueue: top, "+kaiCPU(8000)).pods(9, "4", "", inKAI), 1,
		},
		"devices":                    {devices, 3},
		"a request within its quota": {requested("ProvisioningRequest", "podSets: [{count: 4, "+template+"}]"), 4},
		"a request past it":          {requested("ProvisioningRequest", "podSets: [{count: 6, "+template+"}]"), 0},
		"a buffer, up to its quota":  {requested("CapacityBuffer", "replicas: 9, "+template), 5},
	} {
		t.Run(name, func(t *testing.T) { c.fixture.wantLargestGrant(t, c.want) })
	}
}
