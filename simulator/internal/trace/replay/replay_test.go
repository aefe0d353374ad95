package replay

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/trace"
)

func replayOf(template *corev1.PodTemplateSpec, jobs ...trace.Job) *Replay {
	config := &builder.Config{GPULabel: "type"}
	for i, gpu := range []builder.GPU{
		{Type: "nvidia-a100-80gb", Resource: "nvidia.com/mig-1g.10gb"}, {Type: "nvidia-a10"},
		{Type: "nvidia-tesla-a100"}, {Type: "nvidia-a100-80gb"}, {Type: "nvidia-a10"},
		{Type: "mi300", Resource: "amd.com/gpu"},
	} {
		gpu.Count = 8
		config.NodeGroups = append(config.NodeGroups, builder.NodeGroup{Name: fmt.Sprint("g", i)})
		config.NodeGroups[i].Node.GPU = &gpu
	}
	config.NodeGroups[1].Node.Labels = map[string]string{"nvidia.com/gpu.replicas": "4"}
	taken := sets.New(types.NamespacedName{Namespace: "a", Name: "applied"})
	return New(&trace.Trace{Jobs: jobs}, config, template, "main", taken)
}

func TestEachJobHasANameOfItsOwn(t *testing.T) {
	var jobs []trace.Job
	for _, name := range []string{"train", "train", "", "applied", "train-2", "job-3"} {
		jobs = append(jobs, trace.Job{Namespace: "a", Name: name})
	}
	jobs = append(jobs, trace.Job{Namespace: "b", Name: "train"})
	var names []string
	for _, job := range replayOf(&corev1.PodTemplateSpec{}, jobs...).Jobs {
		names = append(names, job.Name)
	}
	testcheck.Equal(t, "names",
		[]string{"train", "train-2", "job-3", "applied-4", "train-2-5", "job-3-6", "train"}, names)
}

func TestATypeOfGPUIsFoundByItsWords(t *testing.T) {
	r := replayOf(&corev1.PodTemplateSpec{},
		trace.Job{GPUs: 1, GPUType: "V100"}, trace.Job{GPUs: 1, GPUType: "A100"}, trace.Job{GPUType: "CPU"})
	testcheck.Equal(t, "unknown types", []string{"V100"}, r.UnknownGPUTypes())
	for asked, want := range map[string]string{
		"":             "nvidia.com/gpu on g2 g3 g4",
		"A100":         "nvidia.com/gpu on g2 g3",
		"A100_80GB":    "nvidia.com/gpu on g3",
		"a10":          "nvidia.com/gpu on g4",
		"V100|A10":     "nvidia.com/gpu on g4",
		"a10, tesla":   "nvidia.com/gpu on g2 g4",
		"MI300":        "amd.com/gpu on g5",
		"V100":         "nvidia.com/gpu on",
		"1g.10gb":      "nvidia.com/mig-1g.10gb on g0",
		"a100_1g.10gb": "nvidia.com/mig-1g.10gb on g0",
		"a10-shared":   "nvidia.com/gpu on g1",
	} {
		pod := &corev1.Pod{Spec: r.Template(Shape{GPUs: 1, GPUType: asked}).Spec}
		got := string(r.gpus.resourceOf(asked)) + " on"
		for _, o := range r.gpus.offers {
			node := &corev1.Node{}
			node.Labels = map[string]string{"type": o.model, nodegroup.GroupLabel: o.group}
			matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
			if _, isRequested := pod.Spec.Containers[0].Resources.Limits[o.resource]; matches && isRequested {
				got += " " + o.group
			}
		}
		testcheck.Equal(t, asked, want, got)
	}
}

func TestAJobOfAnyTypeAsksForOneResource(t *testing.T) {
	r := replayOf(&corev1.PodTemplateSpec{}, trace.Job{Pods: 1, GPUs: 1, GPUResource: "amd.com/gpu"})
	testcheck.Equal(t, "a dump's own resource", resources.Amounts{"amd.com/gpu": 1},
		resources.From(r.Template(PodSets(&r.Jobs[0])[0].Shape).Spec.Containers[0].Resources.Limits))
	testcheck.Equal(t, "unused with it", nil, r.UnusedGPUResources())
	r = replayOf(&corev1.PodTemplateSpec{}, trace.Job{GPUs: 1})
	testcheck.Equal(t, "unused without", []string{"amd.com/gpu"}, r.UnusedGPUResources())
}

func TestUnevenGPUsAddUp(t *testing.T) {
	testcheck.Equal(t, "pod sets",
		[]PodSet{{Shape{GPUs: 3}, 2}, {Shape{GPUs: 2}, 2}}, PodSets(&trace.Job{Pods: 4, GPUs: 10}))
}

func TestThePartsOfAJobAreOneGang(t *testing.T) {
	small, large := trace.Part{Pods: 1, MilliCPU: 2000}, trace.Part{Pods: 2, GPUs: 3, GPUType: "V100"}
	for name, c := range map[string]struct {
		parts       []trace.Part
		wantKind    string
		wantSets    []PodSet
		wantUnknown []string
	}{
		"different parts": {
			parts: []trace.Part{small, large}, wantKind: "JobSet", wantUnknown: []string{"V100"},
			wantSets: []PodSet{
				{Shape{GPUs: 2, GPUType: "V100"}, 1}, {Shape{GPUs: 1, GPUType: "V100"}, 1}, {Shape{MilliCPU: 2000}, 1},
			},
		},
		"equal parts": {
			parts: []trace.Part{small, small, small}, wantKind: "Job", wantSets: []PodSet{{Shape{MilliCPU: 2000}, 3}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := trace.Job{Pods: 3, Parts: c.parts}
			testcheck.Equal(t, "pod sets", c.wantSets, PodSets(&job))
			testcheck.Equal(t, "kind", c.wantKind, Kind(PodSets(&job)).Name)
			testcheck.Equal(t, "gang size", "3",
				(&Replay{}).Annotations(&job, map[string]string{})[workload.GangSizeAnnotation])
			unknown := replayOf(&corev1.PodTemplateSpec{}, job).UnknownGPUTypes()
			testcheck.Equal(t, "unknown types", c.wantUnknown, unknown)
		})
	}
}

func TestARowOverridesTheTemplate(t *testing.T) {
	template := &corev1.PodTemplateSpec{}
	template.Labels, template.Spec.NodeSelector = map[string]string{"team": "${x}"}, map[string]string{"zone": "east"}
	template.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("1Gi")},
	}}}
	r := replayOf(template, trace.Job{Namespace: "a", Duration: time.Hour, Pods: 2, MilliCPU: 4000, Priority: 5})
	objects, err := r.Manifests(r.Jobs)
	testcheck.NoError(t, err)
	job, err := manifest.As[batchv1.Job](objects[0])
	testcheck.NoError(t, err)
	pod := job.Spec.Template
	testcheck.Equal(t, "queue and label", "main ${x}", job.Labels[queues.QueueLabel]+" "+pod.Labels["team"])
	testcheck.Equal(t, "pods", 2, *job.Spec.Parallelism)
	testcheck.Equal(t, "annotations", map[string]string{
		workload.RunTimeAnnotation: "1h0m0s", workload.GangSizeAnnotation: "2", workload.SafeToEvictAnnotation: "false",
	}, pod.Annotations)
	testcheck.Equal(t, "selector", template.Spec.NodeSelector, pod.Spec.NodeSelector)
	testcheck.Equal(t, "requests", resources.Amounts{"cpu": 4000, "memory": 1 << 30},
		resources.From(pod.Spec.Containers[0].Resources.Requests))
	testcheck.Equal(t, "class", "replayed-5", pod.Spec.PriorityClassName)
}
