// Package fakecloud is an in-memory provider of real nodes, for tests. It can report its groups in the ways of
// cluster-autoscaler's own providers, whose target sizes and instances lag behind what has been ordered.
package fakecloud

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ways says how a provider reports machines that have no Node yet.
type Ways string

// The ways of the providers.
const (
	// AWS shows its own orders in the target size at once, and lists placeholders for them after a Refresh.
	AWS Ways = "aws"
	// GCE shows an order in the target size and the instances at once. So does Azure.
	GCE Ways = "gce"
	// ClusterAPI shows nothing of an order until CatchUp, and then lists placeholders.
	ClusterAPI Ways = "clusterapi"
	// Kwok lists only Nodes, and counts them anew for its target size at each Refresh, which can therefore dip.
	Kwok Ways = "kwok"
)

// Nodes is the cluster that the machines join.
type Nodes interface {
	SetNode(*corev1.Node)
	DeleteNode(name string)
}

// Cloud holds groups of machines. It is safe for concurrent use.
type Cloud struct {
	nodes Nodes

	mu     sync.Mutex
	ways   Ways
	groups []*Group
	// ordered counts all machines so far, and so numbers the next.
	ordered int
	err     error
}

// Group is a group's settings.
type Group struct {
	Name             string
	MinSize, MaxSize int
	// Cores is the size of a real node, and TemplateCores that of the template, or 0 if there is no template.
	Cores, TemplateCores int64
	ZeroOrMax            bool
	// Slices holds the devices of the template.
	Slices []*resourceapi.ResourceSlice

	isHidden bool
	machines []*machine
	// target and listed are what the provider reports.
	target int
	listed []string
}

type machine struct {
	name    string
	hasNode bool
}

// New returns a cloud with no groups.
func New(ways Ways, nodes Nodes) *Cloud { return &Cloud{ways: ways, nodes: nodes} }

func (c *Cloud) lock() (unlock func()) {
	c.mu.Lock()
	return c.mu.Unlock
}

// SetWays changes how the cloud reports from now on.
func (c *Cloud) SetWays(ways Ways) {
	defer c.lock()()
	c.ways = ways
}

// Add adds an empty group.
func (c *Cloud) Add(group Group) {
	defer c.lock()()
	c.groups = append(c.groups, &group)
}

// FourCores returns a group of up to 100 nodes of 4 cores.
func FourCores(name string) Group { return Group{Name: name, MaxSize: 100, Cores: 4, TemplateCores: 4} }

func (c *Cloud) group(name string) *Group {
	return c.groups[slices.IndexFunc(c.groups, func(g *Group) bool { return g.Name == name })]
}

// Hide takes a group off the provider's list, or puts it back. Its machines stay.
func (c *Cloud) Hide(name string, isHidden bool) {
	defer c.lock()()
	c.group(name).isHidden = isHidden
}

// Fail makes every read fail from now on. A nil error makes them work again.
func (c *Cloud) Fail(err error) {
	defer c.lock()()
	c.err = err
}

// Machines counts what the cloud bills for, whatever it reports.
func (c *Cloud) Machines() (count int) {
	defer c.lock()()
	for _, g := range c.groups {
		count += len(g.machines)
	}
	return count
}

// Order adds machines to a group.
func (c *Cloud) Order(name string, count int) {
	defer c.lock()()
	g := c.group(name)
	for range count {
		c.ordered++
		g.machines = append(g.machines, &machine{name: fmt.Sprint(name, "-", c.ordered)})
	}
	switch c.ways {
	case GCE:
		c.report(g)
	case AWS, Kwok:
		g.target += count
	case ClusterAPI:
	}
}

// Remove deletes a group's oldest machine with its Node, and reports whether it had one that had joined.
func (c *Cloud) Remove(name string) bool {
	defer c.lock()()
	g := c.group(name)
	if len(g.machines) == 0 || !g.machines[0].hasNode {
		return false
	}
	c.nodes.DeleteNode(g.machines[0].name)
	g.machines = g.machines[1:]
	c.report(g)
	return true
}

// Boot gives every machine its Node.
func (c *Cloud) Boot() {
	defer c.lock()()
	for _, g := range c.groups {
		for _, m := range g.machines {
			if !m.hasNode {
				m.hasNode = true
				c.nodes.SetNode(newNode(m.name, g.Name, g.Cores))
			}
		}
	}
}

// CatchUp brings what the provider reports up to date.
func (c *Cloud) CatchUp() {
	defer c.lock()()
	for _, g := range c.groups {
		c.report(g)
	}
}

// refresh is the provider's own Refresh.
func (c *Cloud) refresh() error {
	defer c.lock()()
	for _, g := range c.groups {
		if c.ways != ClusterAPI {
			c.report(g)
		}
	}
	return c.err
}

// report sets a group's target size and instances from its machines. The caller must hold the lock.
func (c *Cloud) report(g *Group) {
	g.listed = nil
	for _, m := range g.machines {
		switch {
		case m.hasNode || c.ways == GCE:
			g.listed = append(g.listed, providerID(m.name))
		case c.ways != Kwok:
			g.listed = append(g.listed, providerID("placeholder-"+m.name))
		}
	}
	g.target = len(g.listed)
}

// listing returns copies of the groups that are not hidden.
func (c *Cloud) listing() (groups []Group, _ error) {
	defer c.lock()()
	for _, g := range c.groups {
		if !g.isHidden {
			groups = append(groups, *g)
		}
	}
	return groups, c.err
}

func providerID(machine string) string { return "fake://" + machine }

func newNode(name, group string, cores int64) *corev1.Node {
	size := corev1.ResourceList{
		corev1.ResourceCPU:  *resource.NewQuantity(cores, resource.DecimalSI),
		corev1.ResourcePods: resource.MustParse("110"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": group}},
		Spec:       corev1.NodeSpec{ProviderID: providerID(name)},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}
