package quotaguard

import "slices"

// shelf packs pods onto a row of nodes, first fit. It works on a copy of their room.
type shelf struct {
	// site is the group whose demand is being worked out, if it is one group's.
	site     *site
	width    int
	hosts    []*host
	free     []int64
	occupied []bool
	// next is, by kind, the first node that has not turned it away. Room only
	// shrinks, so a node that has need not be asked again.
	next []int
}

func (p *placement) newShelf(s *site) *shelf {
	return &shelf{site: s, width: len(p.resources), next: make([]int, len(p.kinds))}
}

// shelfFor has the room that a group's pods take before they need a new node.
func (p *placement) shelfFor(s *site) *shelf {
	room := p.newShelf(s)
	room.add(s.settled...)
	room.add(s.fresh...)
	for _, h := range p.fresh {
		if h.site != s {
			room.add(h)
		}
	}
	return room
}

func (s *shelf) add(hosts ...*host) {
	for _, h := range hosts {
		s.hosts, s.free, s.occupied = append(s.hosts, h), append(s.free, h.free...), append(s.occupied, h.occupied)
	}
}

// place returns the index of the node that takes the pod, or -1.
func (s *shelf) place(k *kind) int {
	for ; s.next[k.id] < len(s.hosts); s.next[k.id]++ {
		i := s.next[k.id]
		free := vector(s.free[i*s.width : (i+1)*s.width])
		if !free.holds(k.need) || (k.alone && s.occupied[i]) || !k.admittedBy(s.hosts[i]) || !s.sameDomain(k, s.hosts[i]) {
			continue
		}
		free.take(k.need)
		if s.occupied[i] = true; k.alone {
			free[0] = 0
		}
		return i
	}
	return -1
}

// sameDomain keeps a pod that must spread from counting on a node in another zone.
func (s *shelf) sameDomain(k *kind, h *host) bool {
	return s.site == nil || h.site == s.site || !slices.ContainsFunc(k.spreadBy, func(key string) bool {
		return h.node.Labels[key] != s.site.template.Labels[key]
	})
}
