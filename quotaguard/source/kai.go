package source

import (
	"cmp"
	"encoding/json"
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// kai reads the Queues and PodGroups of the KAI scheduler.
var kai = source{
	name: "kai",
	kinds: []Kind{
		lenient[kaiQueue](platforms.Kind{
			Group: queues.KAIGroup, Name: "Queue", Plural: "queues", Versions: []string{"v2"},
		}),
		lenient[kaiPodGroup](platforms.Kind{
			Group: queues.KAIGroup, Name: "PodGroup", Plural: "podgroups", Versions: []string{"v2alpha2"},
			Namespaced: true,
		}).allowingLag().withStatus("succeeded"),
	},
	optional: true,
	add:      addKAI,
}

// kaiQueue is the JSON form of a KAI Queue.
type kaiQueue struct {
	platforms.Object
	Spec struct {
		ParentQueue string `json:"parentQueue"`
		Resources   struct {
			GPU    kaiResource `json:"gpu"`
			CPU    kaiResource `json:"cpu"`
			Memory kaiResource `json:"memory"`
		} `json:"resources"`

		// The remaining fields are not read. They are declared so that they are not reported as misspellings.
		DisplayName       json.RawMessage `json:"displayName"`
		PreemptMinRuntime json.RawMessage `json:"preemptMinRuntime"`
		Priority          json.RawMessage `json:"priority"`
		ReclaimMinRuntime json.RawMessage `json:"reclaimMinRuntime"`
	} `json:"spec"`
}

// kaiResource is a KAI Queue's settings for one resource. Only the limit is read.
type kaiResource struct {
	// Limit is the maximum that the queue may use, or -1 for no limit. As in KAI, an omitted limit is 0, which allows
	// none of the resource.
	Limit float64 `json:"limit"`

	OverQuotaWeight json.RawMessage `json:"overQuotaWeight"`
	Quota           json.RawMessage `json:"quota"`
}

// kaiPodGroup is the JSON form of a KAI PodGroup. Only the queue and minMember of its spec are read.
type kaiPodGroup struct {
	platforms.Object
	Spec struct {
		Queue     string `json:"queue"`
		MinMember int32  `json:"minMember"`

		BackoffLimit       json.RawMessage `json:"backoffLimit"`
		Completions        json.RawMessage `json:"completions"`
		MarkUnschedulable  json.RawMessage `json:"markUnschedulable"`
		Parallelism        json.RawMessage `json:"parallelism"`
		Preemptibility     json.RawMessage `json:"preemptibility"`
		PriorityClassName  json.RawMessage `json:"priorityClassName"`
		SchedulingBackoff  json.RawMessage `json:"schedulingBackoff"`
		SubGroups          json.RawMessage `json:"subGroups"`
		TopologyConstraint json.RawMessage `json:"topologyConstraint"`
	} `json:"spec"`
}

// addKAI adds KAI's queues and PodGroups to r. A queue with children is closed, since KAI schedules only in leaves.
func addKAI(r *Reading, in input) {
	var all []schedulerQueue
	for _, object := range platforms.OfType[*kaiQueue](in.objects) {
		all = append(all, schedulerQueue{object.queue(), &object.Object, object.Spec.ParentQueue})
	}
	addQueues(r, queues.KAI, all, "spec.parentQueue")
	for _, q := range all {
		if parent := q.Parent; parent != nil {
			parent.Closed = "Queue " + parent.Object.Name + " has child queues, so KAI schedules no pod in it"
		}
	}
	for _, group := range platforms.OfType[*kaiPodGroup](in.objects) {
		common := schedulerPodGroup{&group.Object, group.Spec.Queue, group.Spec.MinMember}
		addPodGroup(r, queues.KAI, common, in.denied == nil)
	}
}

// queue converts the object's GPU, CPU and memory limits to a Queue that is not yet linked to its parent.
func (k *kaiQueue) queue() *queues.Queue {
	const noLimit = -1
	q := &queues.Queue{Object: k.Reference(), Limits: map[queues.FlavorResource]queues.Limit{}, Err: k.Err}
	// unit is the amount that a limit of 1 stands for: a whole GPU, a millicore, or a million bytes.
	add := func(name corev1.ResourceName, limit, unit float64) {
		switch {
		case limit == noLimit:
		case limit < 0:
			const format = "spec.resources.%s.limit: %v is negative; write -1 for no limit"
			q.Err = cmp.Or(q.Err, k.Errorf(format, name, limit))
		default:
			// A limit such as 0.29 GPUs is not exact in binary, and must not be rounded down to 289 thousandths.
			amount := math.Min(math.Floor(limit*unit+1e-6), resources.Max)
			key := queues.FlavorResource{Resource: name}
			q.Limits[key] = queues.Limit{MaxUsage: min(int64(amount), resources.Max)}
		}
	}
	add(resources.FractionalGPU, k.Spec.Resources.GPU.Limit, 1000)
	add(corev1.ResourceCPU, k.Spec.Resources.CPU.Limit, 1)
	add(corev1.ResourceMemory, k.Spec.Resources.Memory.Limit, 1e6)
	return q
}
