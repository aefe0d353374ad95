package replay

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// gpuTypes matches the GPU types that a trace names with the GPUs that the node groups offer.
type gpuTypes struct {
	// label is the node label that holds the GPU model.
	label string
	// wholeGPUs holds the offers that are not slices.
	offers, wholeGPUs []offer
}

// offer is one kind of GPU, or of slice of a GPU, that a group's nodes have.
type offer struct {
	group    string
	resource corev1.ResourceName
	// model is the value of the GPU label, and may be empty for a slice.
	model string
	slice resources.Slice
}

func (o offer) isSlice() bool { return o.slice != resources.Slice{} }

// satisfies reports whether a job that asks for the named type may use this offer. A name that asks for a slice is
// satisfied only by slices that have all its words. Any other name is satisfied only by whole GPUs, and matches
// compares the words of their model with its own.
func (o offer) satisfies(name string, matches func(model, name string) bool) bool {
	wantsSlice := resources.HasMIGProfile(name) || sharedWord.MatchString(words(name))
	if !wantsSlice || !o.isSlice() {
		return wantsSlice == o.isSlice() && words(name) != "-" && matches(words(o.model), words(name))
	}
	// A slice has many spellings, such as a100_1g.10gb in Slurm and A100-SXM4-80GB-MIG-1g.10gb in a label.
	has := words(o.model + " " + o.slice.Profile)
	if o.slice.Profile != "" {
		has += "mig-"
	}
	if o.slice.IsShared {
		has += "shared-mps-"
	}
	lacks := func(word string) bool { return word != "" && !strings.Contains(has, "-"+word+"-") }
	return !slices.ContainsFunc(strings.Split(words(name), "-"), lacks)
}

// newGPUTypes lists the GPU resources of every node group, in the order of the configuration.
func newGPUTypes(config *builder.Config) *gpuTypes {
	types := &gpuTypes{label: GPULabel(config)}
	for i, spec := range config.Specs() {
		var main corev1.ResourceName
		if gpu := config.NodeGroups[i].Node.GPU; gpu != nil && gpu.Driver == "" {
			main = cmp.Or(gpu.Resource, cloudprovider.DefaultGPUResource)
		}
		for _, name := range slices.Sorted(maps.Keys(spec.Resources)) {
			if name == main || resources.IsSlice(name) || resources.IsGPU(name) {
				slice := resources.SliceOf(name, spec.Labels, types.label)
				types.offers = append(types.offers, offer{spec.Name, name, spec.Labels[types.label], slice})
			}
		}
	}
	types.wholeGPUs = slices.DeleteFunc(slices.Clone(types.offers), offer.isSlice)
	return types
}

// GPULabel returns the node label that holds the type of GPU: the configured one, or the default.
func GPULabel(config *builder.Config) string {
	return cmp.Or(config.GPULabel, resources.DefaultGPULabel)
}

var notAWord = regexp.MustCompile(`[^a-z0-9]+`)

// words lowercases a text and puts one dash on either side of each word, so that "A100_80GB" becomes "-a100-80gb-". A
// substring search then matches only whole words.
func words(text string) string { return notAWord.ReplaceAllString("-"+strings.ToLower(text)+"-", "-") }

var (
	sharedWord   = regexp.MustCompile(`-(shared|mps|mig)-`)
	alternatives = regexp.MustCompile(`[^|,;]+`)
)

// matching returns the offers that satisfy a job's type of GPU, which may list alternatives. An empty type matches any
// whole GPU. The caller must not change the result.
func (t *gpuTypes) matching(gpuType string) (found []offer) {
	if gpuType == "" {
		return t.wholeGPUs
	}
	for _, name := range alternatives.FindAllString(gpuType, -1) {
		found = append(found, t.matchingOne(name)...)
	}
	return found
}

// matchingOne returns the offers of exactly the named type or, if there are none, those whose type contains its words,
// as nvidia-tesla-a100 contains A100.
func (t *gpuTypes) matchingOne(name string) []offer {
	for _, matches := range []func(string, string) bool{strings.EqualFold, strings.Contains} {
		differs := func(o offer) bool { return !o.satisfies(name, matches) }
		if found := slices.DeleteFunc(slices.Clone(t.offers), differs); len(found) > 0 {
			return found
		}
	}
	return nil
}

// isExact reports whether some group offers exactly this resource, of this model if one is given. That holds for a
// dumped Job that names its GPUs as the nodes do. It could get slices on its own cluster, and so may here too.
func (t *gpuTypes) isExact(resource corev1.ResourceName, gpuType string) bool {
	return slices.ContainsFunc(t.offers, func(o offer) bool {
		return o.resource == resource && (gpuType == "" || gpuType == o.model)
	})
}

// resourcesOf returns the distinct resource names of the offers that match a type.
func (t *gpuTypes) resourcesOf(gpuType string) (all []corev1.ResourceName) {
	for _, o := range t.matching(gpuType) {
		if !slices.Contains(all, o.resource) {
			all = append(all, o.resource)
		}
	}
	return all
}

// resourceOf returns the resource that a pod requests for a type: the first that matches, or else the default.
func (t *gpuTypes) resourceOf(gpuType string) corev1.ResourceName {
	return append(t.resourcesOf(gpuType), cloudprovider.DefaultGPUResource)[0]
}

// requireType restricts a pod to the nodes that have a type of GPU, by a node selector or, for several models, by node
// affinity. A type that no group has gets a selector that no node matches.
func (t *gpuTypes) requireType(pod *corev1.PodSpec, gpuType string) {
	models := sets.New[string]()
	for _, o := range t.matching(gpuType) {
		models.Insert(o.model)
	}
	if len(models) == 0 && slices.ContainsFunc(t.offers, func(o offer) bool { return o.model == gpuType }) {
		models.Insert(gpuType)
	}
	switch {
	case models.Has(""):
		// The resource that the pod asks for is all that tells its nodes from others.
	case len(models) > 1:
		requireLabel(pod, t.label, corev1.NodeSelectorOpIn, models)
	default:
		model, _ := models.PopAny()
		model = cmp.Or(model, strings.Trim(fmt.Sprintf("%.60s", words(gpuType)), "-"))
		pod.NodeSelector = labels.Merge(pod.NodeSelector, labels.Set{t.label: model})
	}
}

// separateSlices keeps a pod off the groups that offer its resource in another size than it asks for. Nodes may
// offer time slices, and MIG instances of one profile, under the name of whole GPUs.
func (t *gpuTypes) separateSlices(pod *corev1.PodSpec, gpuType string) {
	matched := t.matching(gpuType)
	resource := t.resourceOf(gpuType)
	others := sets.New[string]()
	wantsSlice := slices.ContainsFunc(matched, offer.isSlice)
	for _, o := range t.offers {
		if o.resource == resource && (o.isSlice() || wantsSlice) && !slices.Contains(matched, o) {
			others.Insert(o.group)
		}
	}
	if len(others) > 0 {
		requireLabel(pod, nodegroup.GroupLabel, corev1.NodeSelectorOpNotIn, others)
	}
}

// requireLabel adds a requirement to every term of a pod's required node affinity, which it creates if need be.
func requireLabel(pod *corev1.PodSpec, key string, operator corev1.NodeSelectorOperator, values sets.Set[string]) {
	pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
	pod.Affinity.NodeAffinity = cmp.Or(pod.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*required = cmp.Or(*required, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}})
	requirement := corev1.NodeSelectorRequirement{Key: key, Operator: operator, Values: sets.List(values)}
	for i := range (*required).NodeSelectorTerms {
		term := &(*required).NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, requirement)
	}
}

// gpuRequest is the GPUs that a job asks for. Either field may be empty.
type gpuRequest struct {
	resource corev1.ResourceName
	gpuType  string
}

// gpuRequests returns the distinct requests of all the jobs' parts that have GPUs.
func (r *Replay) gpuRequests() sets.Set[gpuRequest] {
	requests := sets.New[gpuRequest]()
	for i := range r.Jobs {
		job := &r.Jobs[i]
		for _, part := range job.AllParts() {
			if part.GPUs > 0 {
				requests.Insert(gpuRequest{resource: job.GPUResource, gpuType: part.GPUType})
			}
		}
	}
	return requests
}

// UnknownGPUTypes lists the types that jobs ask for and no group has.
func (r *Replay) UnknownGPUTypes() []string {
	asked := sets.New[string]()
	for request := range r.gpuRequests() {
		if !r.gpus.isExact(request.resource, request.gpuType) {
			asked.Insert(request.gpuType)
		}
	}
	unknown := slices.DeleteFunc(sets.List(asked), func(name string) bool { return len(r.gpus.matching(name)) > 0 })
	if len(unknown) > 0 && unknown[0] == "" {
		unknown[0] = "any whole GPU"
	}
	return unknown
}

// UnusedGPUResources lists the GPU resources that jobs with no type never request, because they all get the first
// group's. It is empty if the trace has no such job.
func (r *Replay) UnusedGPUResources() (unused []string) {
	hasJobOfAnyType := r.gpuRequests().Has(gpuRequest{})
	for i, name := range r.gpus.resourcesOf("") {
		if i > 0 && hasJobOfAnyType {
			unused = append(unused, string(name))
		}
	}
	return unused
}

// GPUTypesOfSeveralResources lists the types that jobs ask for which match GPUs of different resource names, such
// as a100|mi300. A pod can request only one of those resources.
func (r *Replay) GPUTypesOfSeveralResources() []string {
	asked := sets.New[string]()
	for request := range r.gpuRequests() {
		if request.gpuType != "" && request.resource == "" {
			asked.Insert(request.gpuType)
		}
	}
	return slices.DeleteFunc(sets.List(asked), func(name string) bool { return len(r.gpus.resourcesOf(name)) < 2 })
}
