package source

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

const volcanoGroup = "scheduling.volcano.sh"

// volcano reads the Queues and PodGroups of the Volcano scheduler.
var volcano = source{
	name: "volcano",
	kinds: []Kind{
		lenient[volcanoQueue](platforms.Kind{
			Group: volcanoGroup, Name: "Queue", Plural: "queues", Versions: []string{"v1beta1"},
		}).withStatus("state"),
		lenient[volcanoPodGroup](platforms.Kind{
			Group: volcanoGroup, Name: "PodGroup", Plural: "podgroups", Versions: []string{"v1beta1"},
			Namespaced: true,
		}).allowingLag().withStatus("succeeded"),
	},
	optional: true,
	add:      addVolcano,
}

// volcanoQueue is the JSON form of a Volcano Queue.
type volcanoQueue struct {
	platforms.Object
	Spec struct {
		Capability resources.TextList `json:"capability"`
		Parent     string             `json:"parent"`

		// The remaining fields are not read. They are declared so that they are not reported as misspellings.
		Affinity        json.RawMessage `json:"affinity"`
		DequeueStrategy json.RawMessage `json:"dequeueStrategy"`
		Deserved        json.RawMessage `json:"deserved"`
		ExtendClusters  json.RawMessage `json:"extendClusters"`
		Guarantee       json.RawMessage `json:"guarantee"`
		Priority        json.RawMessage `json:"priority"`
		Reclaimable     json.RawMessage `json:"reclaimable"`
		Type            json.RawMessage `json:"type"`
		Weight          json.RawMessage `json:"weight"`
	} `json:"spec"`
}

// volcanoPodGroup is the JSON form of a Volcano PodGroup. Only the queue and minMember of its spec are read.
type volcanoPodGroup struct {
	platforms.Object
	Spec struct {
		Queue     string `json:"queue"`
		MinMember int32  `json:"minMember"`

		MinResources      json.RawMessage `json:"minResources"`
		MinTaskMember     json.RawMessage `json:"minTaskMember"`
		NetworkTopology   json.RawMessage `json:"networkTopology"`
		PriorityClassName json.RawMessage `json:"priorityClassName"`
		SubGroupPolicy    json.RawMessage `json:"subGroupPolicy"`
	} `json:"spec"`
}

// addVolcano adds Volcano's queues and PodGroups to r.
func addVolcano(r *Reading, in input) {
	objects := platforms.OfType[*volcanoQueue](in.objects)
	// The scheduler creates the root queue itself, so files may name it as a parent and leave it out.
	const root = "root"
	hasRoot := slices.ContainsFunc(objects, func(object *volcanoQueue) bool { return object.Name == root })
	var all []schedulerQueue
	for _, object := range objects {
		parent := object.Spec.Parent
		if parent == root && !hasRoot {
			parent = ""
		}
		all = append(all, schedulerQueue{object.queue(), &object.Object, parent})
	}
	addQueues(r, queues.Volcano, all, "spec.parent")
	for _, group := range platforms.OfType[*volcanoPodGroup](in.objects) {
		common := schedulerPodGroup{&group.Object, group.Spec.Queue, group.Spec.MinMember}
		addPodGroup(r, queues.Volcano, common, in.denied == nil)
	}
}

// queue converts the object's capability and state to a Queue that is not yet linked to its parent. A capability of
// zero CPU or memory means no limit.
func (v *volcanoQueue) queue() *queues.Queue {
	q := &queues.Queue{Object: v.Reference(), Limits: map[queues.FlavorResource]queues.Limit{}, Err: v.Err}
	capability, err := v.Spec.Capability.Parse("spec.capability")
	if err != nil {
		q.Err = v.Errorf("%w", err)
	}
	// A new Queue has no state until its controller opens it.
	if state := statusOf[struct{ State string }](&v.Object).State; state != "" && state != "Open" {
		q.Closed = fmt.Sprintf("status.state of Queue %s is %s, so Volcano schedules none of its pods", v.Name, state)
	}
	for name, limit := range capability {
		isUnlimited := limit.IsZero() && (name == corev1.ResourceCPU || name == corev1.ResourceMemory)
		if !isUnlimited {
			key := queues.FlavorResource{Resource: name}
			q.Limits[key] = queues.Limit{MaxUsage: resources.RoundDown(name, limit)}
		}
	}
	return q
}
