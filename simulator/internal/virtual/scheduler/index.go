package scheduler

import (
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// maxFreeGPUs is the highest number of free GPUs that the index tells apart.
const maxFreeGPUs = 16

// nodeIndex puts the registered nodes of each group into buckets of nodes that the scheduler cannot tell apart.
// Thousands of nodes fall into a few dozen buckets, and a plain pod need be tried on only one node of each.
type nodeIndex struct {
	nodes map[*state.Node]*indexedNode
	// groups is by a group's index.
	groups []groupBuckets
}

type groupBuckets struct {
	byKey map[bucketKey]*bucket
	// byFreeGPUs lets a pod that needs GPUs skip the nodes that have too few.
	byFreeGPUs [maxFreeGPUs + 1][]*bucket
}

// bucketKey is equal for the nodes of a group whose pods and taints are alike.
type bucketKey struct {
	fingerprint uint64
	// taintedNode is set for a node that has a taint of its own, and so is like no other.
	taintedNode *state.Node
	// isScaleDownCandidate is set for scale-down's soft taint, which is the same on all nodes.
	isScaleDownCandidate bool
}

type bucket struct {
	key   bucketKey
	nodes []*indexedNode
	// sample is how each of the nodes looks. It saves following pointers to one of them.
	sample placement.Node
	// The bucket is at byFreeGPUs[freeGPUs][position].
	freeGPUs, position int
}

type indexedNode struct {
	*state.Node
	// key has the sum of its pods' fingerprints, and usedGPUs is that of their GPUs.
	key      bucketKey
	usedGPUs int64
	// The node is at bucket.nodes[position].
	bucket   *bucket
	position int
}

func newNodeIndex(groups int) *nodeIndex {
	x := &nodeIndex{nodes: map[*state.Node]*indexedNode{}, groups: make([]groupBuckets, groups)}
	for i := range x.groups {
		x.groups[i].byKey = map[bucketKey]*bucket{}
	}
	return x
}

// bucketsWithFreeGPUs returns a group's buckets whose nodes may have so many GPUs free, the fullest first.
func (x *nodeIndex) bucketsWithFreeGPUs(g *state.Group, gpus int64) [][]*bucket {
	return x.groups[g.Index].byFreeGPUs[min(gpus, maxFreeGPUs) : min(g.GPUs, maxFreeGPUs)+1]
}

// update adds a node that has registered, or moves one whose taints have changed.
func (x *nodeIndex) update(node *state.Node) {
	n := x.nodes[node]
	if n == nil {
		n = &indexedNode{Node: node}
		x.nodes[node] = n
	} else {
		x.removeFromBucket(n)
	}
	n.key.isScaleDownCandidate, n.key.taintedNode = node.IsCandidate, nil
	usualTaints := len(node.Group.Taints)
	if node.IsCandidate {
		usualTaints++
	}
	if len(node.Object.Spec.Taints) != usualTaints {
		n.key.taintedNode = node
	}
	x.addToBucket(n)
}

// countPod adds a pod to its node's load or, with a sign of -1, takes it off. It ignores a node that is deleted.
func (x *nodeIndex) countPod(p *state.Pod, sign int64) {
	n := x.nodes[p.Node]
	if n == nil {
		return
	}
	x.removeFromBucket(n)
	n.usedGPUs += sign * p.Class.GPUs
	n.key.fingerprint += uint64(sign) * p.Class.Fingerprint
	x.addToBucket(n)
}

func (x *nodeIndex) delete(node *state.Node) {
	if n := x.nodes[node]; n != nil {
		x.removeFromBucket(n)
		delete(x.nodes, node)
	}
}

func (x *nodeIndex) addToBucket(n *indexedNode) {
	g := &x.groups[n.Group.Index]
	b := g.byKey[n.key]
	if b == nil {
		free := int(min(max(n.Group.GPUs-n.usedGPUs, 0), maxFreeGPUs))
		b = &bucket{key: n.key, sample: n.Node.Node, freeGPUs: free, position: len(g.byFreeGPUs[free])}
		g.byKey[n.key] = b
		g.byFreeGPUs[free] = append(g.byFreeGPUs[free], b)
	}
	n.bucket = b
	n.position = len(b.nodes)
	b.nodes = append(b.nodes, n)
}

// removeFromBucket takes a node out of its bucket, and drops the bucket if that was its last node.
func (x *nodeIndex) removeFromBucket(n *indexedNode) {
	b := n.bucket
	b.nodes[len(b.nodes)-1].position = n.position
	b.nodes = worklist.SwapDelete(b.nodes, n.position)
	if len(b.nodes) > 0 {
		return
	}
	g := &x.groups[n.Group.Index]
	peers := g.byFreeGPUs[b.freeGPUs]
	peers[len(peers)-1].position = b.position
	g.byFreeGPUs[b.freeGPUs] = worklist.SwapDelete(peers, b.position)
	delete(g.byKey, b.key)
}
