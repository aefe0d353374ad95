package quotaguard

import "github.com/quotamark/quotamark/internal/placement"

// roomIndex finds the groups whose new node has room for a pod. It asks once for each kind of node.
type roomIndex struct {
	simulation *placement.Simulation
	groups     []*group
	// kinds follows groups. Each is an index into templates.
	kinds     []int
	templates []*placement.Node

	byShape map[*shape][]*group
	// byKinds is by which of the templates have room, a byte for each.
	byKinds map[string][]*group
}

func newRoomIndex(cluster *placement.Cluster, simulation *placement.Simulation, groups []*group) *roomIndex {
	x := &roomIndex{
		simulation: simulation,
		groups:     groups,
		byShape:    map[*shape][]*group{},
		byKinds:    map[string][]*group{},
	}
	seen := map[placement.TemplateClass]int{}
	for _, g := range groups {
		kind := cluster.TemplateClassOf(g.newNode)
		if _, known := seen[kind]; !known {
			seen[kind] = len(x.templates)
			x.templates = append(x.templates, g.newNode)
		}
		x.kinds = append(x.kinds, seen[kind])
	}
	return x
}

func (x *roomIndex) groupsFor(pod *candidate) []*group {
	if groups, known := x.byShape[pod.shape]; known {
		return groups
	}
	hasRoom := make([]byte, len(x.templates))
	for i, template := range x.templates {
		if x.simulation.HasRoom(pod.pending, template) {
			hasRoom[i] = 1
		}
	}
	groups, known := x.byKinds[string(hasRoom)]
	if !known {
		for i, g := range x.groups {
			if hasRoom[x.kinds[i]] == 1 {
				groups = append(groups, g)
			}
		}
		x.byKinds[string(hasRoom)] = groups
	}
	x.byShape[pod.shape] = groups
	return groups
}
