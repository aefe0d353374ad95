package quotaguard

import (
	"github.com/quotamark/quotamark/internal/placement"
)

// feasibilityIndex finds the groups whose new node has room for a pod. It runs the filters once for each class of pod
// and each class of template.
type feasibilityIndex struct {
	simulation *placement.Simulation
	groups     []*scalingGroup
	// templates holds one new node of each class. templateOf is indexed like groups, and gives a position in it.
	templates  []*placement.Node
	templateOf []int

	byPodClass map[*podClass][]*scalingGroup
	// byTemplates lets pod classes share a list. Its key has one byte for each template, which is 1 if the pod fits.
	byTemplates map[string][]*scalingGroup
}

func newFeasibilityIndex(pods *pendingPods, groups []*scalingGroup) *feasibilityIndex {
	x := &feasibilityIndex{
		simulation:  pods.initial,
		groups:      groups,
		byPodClass:  map[*podClass][]*scalingGroup{},
		byTemplates: map[string][]*scalingGroup{},
	}
	positions := map[placement.TemplateClass]int{}
	for _, g := range groups {
		class := pods.cluster.TemplateClassOf(g.capacity.newNode)
		if _, known := positions[class]; !known {
			positions[class] = len(x.templates)
			x.templates = append(x.templates, g.capacity.newNode)
		}
		x.templateOf = append(x.templateOf, positions[class])
	}
	return x
}

func (x *feasibilityIndex) groupsFor(pod *candidate) []*scalingGroup {
	if groups, known := x.byPodClass[pod.class]; known {
		return groups
	}
	fits := make([]byte, len(x.templates))
	for i, template := range x.templates {
		if x.simulation.HasRoom(pod.pending, template) {
			fits[i] = 1
		}
	}
	groups, known := x.byTemplates[string(fits)]
	if !known {
		for i, g := range x.groups {
			if fits[x.templateOf[i]] == 1 {
				groups = append(groups, g)
			}
		}
		x.byTemplates[string(fits)] = groups
	}
	x.byPodClass[pod.class] = groups
	return groups
}
