package admission

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	testcheck.NoError(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

// podWith returns a pod in namespace a, with one container that has the given resources. more holds other fields of
// its spec.
func podWith(t *testing.T, resources, more string) *corev1.Pod {
	const format = "{metadata: {namespace: a, labels: {app: x}}, spec: {containers: [{name: c, resources: {%s}}], %s}}"
	return decode[corev1.Pod](t, fmt.Sprintf(format, resources, more))
}

func newChain(t *testing.T) *Chain {
	chain := NewChain([]metav1.Object{
		decode[corev1.LimitRange](t, `{metadata: {name: l, namespace: a},
			spec: {limits: [{type: Container, default: {cpu: 2}, defaultRequest: {cpu: 1}, max: {cpu: 4}}]}}`),
		decode[schedulingv1.PriorityClass](t, "{metadata: {name: high}, value: 9, globalDefault: true}"),
		decode[schedulingv1.PriorityClass](t, "{metadata: {name: low}, value: 3, globalDefault: true}"),
		decode[nodev1.RuntimeClass](t, `{metadata: {name: kata}, handler: kata, overhead: {podFixed: {cpu: 250m}},
			scheduling: {nodeSelector: {runtime: kata}}}`),
	})
	chain.ExtendedResourceToleration = true
	return chain
}

func TestWhatAdmissionAddsToAPod(t *testing.T) {
	request := func(pod *corev1.Pod) string { return pod.Spec.Containers[0].Resources.Requests.Cpu().String() }
	priority := func(pod *corev1.Pod) string { return fmt.Sprint(*pod.Spec.Priority) }
	for name, c := range map[string]struct {
		resources, more string
		read            func(*corev1.Pod) string
		want            string
	}{
		"a LimitRange's default request":     {"", "", request, "1"},
		"its own limit comes before that":    {"limits: {cpu: 3}", "", request, "3"},
		"the lowest default priority":        {"", "", priority, "3"},
		"the priority of the class it names": {"", "priorityClassName: high", priority, "9"},
		"a built-in priority": {
			"", "priorityClassName: system-cluster-critical", priority, "2000000000",
		},
		"a RuntimeClass's overhead and nodes": {"", "runtimeClassName: kata", func(pod *corev1.Pod) string {
			return pod.Spec.Overhead.Cpu().String() + " " + pod.Spec.NodeSelector["runtime"]
		}, "250m kata"},
		"a toleration for its GPUs": {"limits: {nvidia.com/gpu: 1}", "", func(pod *corev1.Pod) string {
			return pod.Spec.Tolerations[0].Key
		}, "nvidia.com/gpu"},
		"its own labels in an affinity term": {"", `affinity: {podAntiAffinity: {
			requiredDuringSchedulingIgnoredDuringExecution: [
				{topologyKey: zone, labelSelector: {}, matchLabelKeys: [app]}]}}`,
			func(pod *corev1.Pod) string {
				term := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
				return metav1.FormatLabelSelector(term.LabelSelector)
			}, "app in (x)"},
	} {
		pod := podWith(t, c.resources, c.more)
		testcheck.NoError(t, newChain(t).Admit(pod).Err())
		testcheck.Equal(t, name, c.want, c.read(pod))
	}
}

func TestWhyAdmissionRefusesAPod(t *testing.T) {
	for _, c := range []struct{ resources, more, want string }{
		{"limits: {cpu: 5}", "", "LimitRange l: maximum cpu usage per Container is 4"},
		{"requests: {cpu: 3}", "", "container c requests 3 cpu, above its limit of 2"},
		{"", "priorityClassName: missing", "no PriorityClass with name missing was found"},
		{"", "runtimeClassName: missing", `RuntimeClass "missing" not found`},
	} {
		testfiles.WantError(t, newChain(t).Admit(podWith(t, c.resources, c.more)).Err(), c.want)
	}
}

func TestAQuotaRefusesOnlyWhatIsRequestedAndDoesNotFit(t *testing.T) {
	q := &quotaguard.Quota{Spec: *decode[corev1.ResourceQuotaSpec](t, "{hard: {requests.cpu: 4, services: 0}}")}
	q.Object.Name = "q"
	keys := PodQuota.Keys(q.Spec)
	testcheck.Equal(t, "the keys that apply to pods", []corev1.ResourceName{"requests.cpu"}, keys)
	usageOf := func(cores int) corev1.ResourceList {
		return QuotaUsage(PodQuota, q, podWith(t, fmt.Sprintf("requests: {cpu: %d}", cores), ""))
	}
	testcheck.NoError(t, CheckQuota(q, keys, usageOf(1), usageOf(3)))
	testcheck.NoError(t, CheckQuota(q, keys, usageOf(0), usageOf(9)))
	testfiles.WantError(t, CheckQuota(q, keys, usageOf(2), usageOf(3)),
		"exceeded quota: q, requested: requests.cpu=2, used: requests.cpu=3, limited: requests.cpu=4")
	testfiles.WantError(t, PodQuota.CheckComplete(q, podWith(t, "", "")), "failed quota: q", "requests.cpu")
}

func TestATenantIsToleratedOnce(t *testing.T) {
	var pod corev1.PodSpec
	for range 2 {
		TolerateTenant(&pod, nodegroup.Tenant{Namespace: "a"})
	}
	testcheck.Equal(t, "tolerations", []corev1.Toleration{{
		Key: nodegroup.TenantLabel, Operator: corev1.TolerationOpEqual,
		Value: "a", Effect: corev1.TaintEffectNoSchedule,
	}}, pod.Tolerations)
}
