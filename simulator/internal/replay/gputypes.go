package replay

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/simulator/internal/trace"
)

// gpuTypes finds the groups' GPUs by what a trace calls them.
type gpuTypes struct {
	label string
	gpus  []*builder.GPU
}

func newGPUTypes(config *builder.Config) *gpuTypes {
	types := &gpuTypes{label: GPULabel(config)}
	for _, group := range config.NodeGroups {
		if gpu := group.Node.GPU; gpu != nil && gpu.Driver == "" {
			types.gpus = append(types.gpus, gpu)
		}
	}
	return types
}

// GPULabel is the node label that holds the type of GPU.
func GPULabel(config *builder.Config) string {
	return cmp.Or(config.GPULabel, resources.DefaultGPULabel)
}

var notAWord = regexp.MustCompile(`[^a-z0-9]+`)

// words has a dash on either side of each word.
func words(text string) string { return notAWord.ReplaceAllString("-"+strings.ToLower(text)+"-", "-") }

// matching returns the GPUs of that very type or, with none, those whose type has its words, as nvidia-tesla-a100
// has A100. An empty name matches all.
func (t *gpuTypes) matching(name string) []*builder.GPU {
	for _, matches := range []func(string, string) bool{strings.EqualFold, strings.Contains} {
		differs := func(gpu *builder.GPU) bool { return name != "" && !matches(words(gpu.Type), words(name)) }
		if found := slices.DeleteFunc(slices.Clone(t.gpus), differs); len(found) > 0 {
			return found
		}
	}
	return nil
}

// resourcesOf lists those of the GPUs that match a type. A pod can ask for only one, which is the first.
func (t *gpuTypes) resourcesOf(name string) (all []corev1.ResourceName) {
	for _, gpu := range t.matching(name) {
		if own := cmp.Or(gpu.Resource, cloudprovider.DefaultGPUResource); !slices.Contains(all, own) {
			all = append(all, own)
		}
	}
	return all
}

func (t *gpuTypes) resourceOf(name string) corev1.ResourceName {
	return append(t.resourcesOf(name), cloudprovider.DefaultGPUResource)[0]
}

// require keeps a pod to the nodes that have a type.
func (t *gpuTypes) require(pod *corev1.PodSpec, name string) {
	values := sets.New[string]()
	for _, gpu := range t.matching(name) {
		values.Insert(gpu.Type)
	}
	if len(values) == 0 {
		values.Insert(strings.Trim(fmt.Sprintf("%.60s", words(name)), "-"))
	}
	if len(values) == 1 {
		pod.NodeSelector = labels.Merge(pod.NodeSelector, labels.Set{t.label: sets.List(values)[0]})
		return
	}
	pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
	pod.Affinity.NodeAffinity = cmp.Or(pod.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*required = cmp.Or(*required, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}})
	anyOf := corev1.NodeSelectorRequirement{Key: t.label, Operator: corev1.NodeSelectorOpIn, Values: sets.List(values)}
	for i := range (*required).NodeSelectorTerms {
		term := &(*required).NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, anyOf)
	}
}

// UnknownGPUTypes lists the types that jobs ask for and no group has.
func (r *Replay) UnknownGPUTypes() []string {
	asked := sets.New[string]()
	for i := range r.Jobs {
		if job := &r.Jobs[i]; job.GPUs > 0 && job.GPUType != "" {
			asked.Insert(job.GPUType)
		}
	}
	return slices.DeleteFunc(sets.List(asked), func(name string) bool { return len(r.gpus.matching(name)) > 0 })
}

// UnusedGPUResources lists those that jobs of any type could have asked for, in place of the first group's.
func (r *Replay) UnusedGPUResources() (unused []string) {
	takesAny := func(job trace.Job) bool { return job.GPUs > 0 && job.GPUType == "" && job.GPUResource == "" }
	for i, name := range r.gpus.resourcesOf("") {
		if i > 0 && slices.ContainsFunc(r.Jobs, takesAny) {
			unused = append(unused, string(name))
		}
	}
	return unused
}
