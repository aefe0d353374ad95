package virtual

import (
	"slices"

	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
)

// mostFreeGPUs is the most that lookalikes tell apart.
const mostFreeGPUs = 16

// lookalikes files a group's nodes by what the scheduler sees of them. Thousands of nodes
// are in a few dozen such states, and one node of each is all that a pod need be tried on.
type lookalikes struct {
	byLook map[look]*bucket
	// byFreeGPUs spares a pod that needs GPUs the nodes that have too few.
	byFreeGPUs [mostFreeGPUs + 1][]*bucket
}

// look is equal for nodes of a group whose pods and taints are alike.
type look struct {
	fingerprint uint64
	// tainted is set for a node that has a taint of its own, and so is like no other.
	tainted *node
	// isCandidate is set for scale-down's mark, which is the same on all.
	isCandidate bool
}

type bucket struct {
	look  look
	nodes []*node
	// free and index are its place in byFreeGPUs.
	free, index int
}

// lookalike is a node's place among them.
type lookalike struct {
	// fingerprint is the sum of its pods'.
	fingerprint uint64
	bucket      *bucket
	index       int
}

func (g *group) file(n *node) {
	key, usual := look{fingerprint: n.fingerprint, isCandidate: autoscaler.IsCandidate(n.Object)}, len(g.Taints)
	if key.isCandidate {
		usual++
	}
	if len(n.Object.Spec.Taints) != usual {
		key.tainted = n
	}
	if g.byLook == nil {
		g.byLook = map[look]*bucket{}
	}
	b := g.byLook[key]
	if b == nil {
		b = &bucket{look: key, free: int(min(max(g.gpus-n.gpus, 0), mostFreeGPUs))}
		b.index, g.byLook[key] = len(g.byFreeGPUs[b.free]), b
		g.byFreeGPUs[b.free] = append(g.byFreeGPUs[b.free], b)
	}
	n.bucket, n.index, b.nodes = b, len(b.nodes), append(b.nodes, n)
}

func (l *lookalikes) unfile(n *node) {
	b := n.bucket
	if b == nil {
		return
	}
	b.nodes[len(b.nodes)-1].index = n.index
	if n.bucket, b.nodes = nil, dropAt(b.nodes, n.index); len(b.nodes) > 0 {
		return
	}
	peers := l.byFreeGPUs[b.free]
	peers[len(peers)-1].index = b.index
	l.byFreeGPUs[b.free] = dropAt(peers, b.index)
	delete(l.byLook, b.look)
}

// dropAt moves the last item into the place of another.
func dropAt[T any](items []T, i int) []T {
	last := len(items) - 1
	items[i] = items[last]
	return slices.Delete(items, last, last+1)
}
