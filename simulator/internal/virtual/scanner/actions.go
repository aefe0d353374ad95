package scanner

import (
	"strings"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// carryOut applies one of the autoscaler's actions to the state.
func (c *scan) carryOut(action autoscaler.Action) error {
	s := c.scanner
	switch a := action.(type) {
	case autoscaler.ScaleUp:
		return c.scaleUp(s.state.Group(a.Group), a.Nodes)
	case autoscaler.BackOff:
		s.backOff(s.state.Group(a.Group), a.Why)
	case autoscaler.GiveUp:
		for _, id := range a.ProviderIDs {
			s.state.DeleteNode(s.state.Node(strings.TrimPrefix(id, nodegroup.ProviderIDPrefix)))
		}
	case autoscaler.SetTaints:
		s.state.SetTaints(s.state.Node(a.Node.Name), a.Taints)
	case autoscaler.Drain:
		for _, object := range a.Pods {
			s.state.DeletePod(s.state.Pod(object.UID), state.Drained)
		}
	case autoscaler.ScaleDown:
		for _, object := range a.Nodes {
			s.state.DeleteNode(s.state.Node(object.Name))
		}
	}
	c.snapshot = nil
	return nil
}

func (c *scan) scaleUp(g *state.Group, count int) error {
	err := c.scanner.config.Provider.Grant(g, count, c.currentSnapshot())
	if err != nil {
		c.markAgain()
	}
	return err
}

// backOff records that the autoscaler has stopped asking for a group, and gets the group a scan when that ends.
func (s *Scanner) backOff(g *state.Group, why string) {
	s.config.Record(recorder.BackedOff{Group: g.Name, Why: why})
	s.statusOf(g).isBackedOff = true
	s.beforeTickAt(s.loop.BackoffEnds(g.Name), func() { s.MarkGroup(g) })
	for class := range g.PendingClasses {
		s.invalidateWait(class)
	}
}

// postpone gets a node, or else a group, the later scan that the autoscaler has asked for.
func (s *Scanner) postpone(a autoscaler.Postpone) {
	if n := s.state.Node(a.Node); n != nil {
		s.beforeTickAt(a.Until, func() { s.markNode(n) })
		return
	}
	g := s.state.Group(a.Group)
	if status := s.statusOf(g); !a.Until.Equal(status.postponedUntil) {
		status.postponedUntil = a.Until
		s.beforeTickAt(a.Until, func() { s.MarkGroup(g) })
	}
}
