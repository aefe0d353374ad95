package source

import (
	"cmp"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/custom"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

const volcanoGroup = "scheduling.volcano.sh"

var volcano = source{
	name: "volcano",
	kinds: []Kind{
		lenient[volcanoQueue](custom.Kind{
			Group: volcanoGroup, Name: queues.VolcanoQueue, Plural: "queues", Versions: []string{"v1beta1"},
		}),
		lenient[podGroup](custom.Kind{
			Group: volcanoGroup, Name: queues.PodGroup, Plural: "podgroups", Versions: []string{"v1beta1"},
			Namespaced: true,
		}).lagging(),
	},
	optional: true,
	add:      addVolcano,
}

type volcanoQueue struct {
	custom.Object
	Spec struct {
		Capability resources.TextList `json:"capability"`
		Parent     string             `json:"parent"`

		// These are not read. They are listed so that a typo in one that is can be told from them.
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

type podGroup struct {
	custom.Object
	Spec struct {
		Queue string `json:"queue"`

		MinMember         json.RawMessage `json:"minMember"`
		MinResources      json.RawMessage `json:"minResources"`
		MinTaskMember     json.RawMessage `json:"minTaskMember"`
		NetworkTopology   json.RawMessage `json:"networkTopology"`
		PriorityClassName json.RawMessage `json:"priorityClassName"`
		SubGroupPolicy    json.RawMessage `json:"subGroupPolicy"`
	} `json:"spec"`
}

func addVolcano(r *Reading, in found) {
	named := func(name string) *queues.Queue {
		return r.queues.Get(queues.Name{Kind: queues.VolcanoQueue, Name: name})
	}
	objects := custom.OfType[*volcanoQueue](in.objects)
	for _, object := range objects {
		r.queues.Add(object.queue())
	}
	parents := map[*queues.Queue]*queues.Queue{}
	for _, object := range objects {
		// The scheduler makes the root queue itself.
		if name := object.Spec.Parent; named(name) != nil {
			parents[named(object.Name)] = named(name)
		} else if name != "" && name != "root" {
			q := named(object.Name)
			q.Err = cmp.Or(q.Err, object.Errorf("spec.parent: Queue %q does not exist", name))
		}
	}
	queues.Link(parents, "spec.parent")
	for _, object := range objects {
		q := named(object.Name)
		inherit(q)
		r.note(q.Err)
	}
	for _, group := range custom.OfType[*podGroup](in.objects) {
		name := cmp.Or(group.Spec.Queue, queues.DefaultQueue)
		if q := named(name); q != nil || (name != queues.DefaultQueue && in.denied == nil) {
			r.queues.Route(queues.Name{Kind: queues.PodGroup, Namespace: group.Namespace, Name: group.Name}, q)
			if q == nil {
				r.note(group.Errorf("spec.queue: Queue %q does not exist", name))
			}
		}
		r.note(group.Err)
	}
}

func (v *volcanoQueue) queue() *queues.Queue {
	q := &queues.Queue{Object: v.Reference(), Limits: map[queues.Slot]queues.Limit{}, Err: v.Err}
	capability, err := v.Spec.Capability.Parse("spec.capability")
	if err != nil {
		q.Err = v.Errorf("%w", err)
	}
	for name, most := range capability {
		if isUnlimited := most.IsZero() && (name == corev1.ResourceCPU || name == corev1.ResourceMemory); !isUnlimited {
			q.Limits[queues.Slot{Resource: name}] = queues.Limit{Most: resources.RoundDown(name, most)}
		}
	}
	return q
}

// inherit makes a queue cover all that it or an ancestor limits. Volcano has no flavors, so there is one with no name.
func inherit(q *queues.Queue) {
	limited := sets.New[corev1.ResourceName]()
	for above := range q.Path {
		q.Err = cmp.Or(q.Err, above.Err)
		for slot := range above.Limits {
			limited.Insert(slot.Resource)
		}
	}
	if len(limited) > 0 {
		q.ResourceGroups = []queues.ResourceGroup{{Resources: sets.List(limited), Flavors: []*queues.Flavor{{}}}}
	}
}
