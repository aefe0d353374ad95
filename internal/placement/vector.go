package placement

import (
	"github.com/quotamark/quotamark/internal/resources"
)

// vector holds an amount of each resource in Cluster.resourceNames. Maps are too slow for 10,000 pods in 200 groups.
type vector []int64

// firstShortage returns the index of the first requested resource of which v has too little, or -1 if there is none.
func (v vector) firstShortage(requests vector) int {
	for i, amount := range requests {
		if amount > 0 && amount > v[i] {
			return i
		}
	}
	return -1
}

// subtract takes the requests from v in place. Amounts may become negative, but do not overflow.
func (v vector) subtract(requests vector) {
	for i, amount := range requests {
		v[i] = max(v[i]-amount, -resources.Max)
	}
}

// vectorOf converts a pod count and requests to a vector.
func (c *Cluster) vectorOf(pods int, requests resources.Amounts) vector {
	v := make(vector, len(c.resourceNames))
	for i, name := range c.resourceNames {
		v[i] = requests[name]
	}
	v[0] = int64(pods)
	return v
}

// freeOn returns a node's allocatable resources less its pods' requests. Devices that provide an extended resource
// count as allocatable.
func (c *Cluster) freeOn(node *Node) vector {
	free := make(vector, len(c.resourceNames))
	c.writeFreeOn(node, free)
	return free
}

// writeFreeOn is freeOn, into a vector that the caller has allocated.
func (c *Cluster) writeFreeOn(node *Node, free vector) {
	requests := node.Pods.Requests()
	for i, name := range c.resourceNames {
		free[i] = node.allocatable.Get(name) - requests.Get(name)
		if c.devices != nil {
			free[i] += c.devices.deviceCount(node, name, c.devices.classByResource[name])
		}
	}
	free[0] -= int64(len(node.Pods.All()))
}
