package fake

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// BackendName is the backend of every Group.
const BackendName = "fake"

// Backends returns the fake backend under BackendName. Its nodes are Ready as soon as they are created.
func (c *Cluster) Backends() map[string]nodegroup.Backend {
	return map[string]nodegroup.Backend{BackendName: backend{c}}
}

// backend implements nodegroup.Backend. Instances, GroupOf and Remains read the Nodes that may lag, and the other
// methods use the live ones.
type backend struct{ *Cluster }

func groupOf(node *corev1.Node) string { return node.Labels[nodegroup.GroupLabel] }

func (b backend) Start(context.Context) error { return nil }

func (b backend) Reconcile(context.Context) error { return nil }

func (b backend) Instances(group string) (instances []nodegroup.Instance, _ error) {
	defer b.lock()()
	for name, node := range b.cache().nodes {
		if groupOf(node) == group {
			instances = append(instances, nodegroup.Instance{
				Name: name, NodeName: name, State: nodegroup.Running, Ordered: node.CreationTimestamp.Time, Node: node,
			})
		}
	}
	return instances, nil
}

func (b backend) GroupOf(nodeName string) (string, bool) {
	defer b.lock()()
	if node := b.cache().nodes[nodeName]; node != nil {
		return groupOf(node), groupOf(node) != ""
	}
	return "", false
}

func (b backend) Remains(instance nodegroup.Instance) bool {
	group, found := b.GroupOf(instance.NodeName)
	return found && group == instance.Group
}

func (b backend) List(_ context.Context, groups []string) (map[string]string, error) {
	defer b.lock()()
	listed := map[string]string{}
	for name, node := range b.live.nodes {
		if slices.Contains(groups, groupOf(node)) {
			listed[name] = groupOf(node)
		}
	}
	return listed, b.failures[ListNodes]
}

func (b backend) Create(_ context.Context, group *nodegroup.Spec, name string) error {
	defer b.lock()()
	if err := b.failures[CreateNode]; err != nil {
		return err
	}
	node := group.Template(name)
	node.CreationTimestamp = metav1.NewTime(b.Clock.Now())
	node.Status.Conditions[0].LastTransitionTime = node.CreationTimestamp
	b.live.nodes[name] = node
	return nil
}

func (b backend) Delete(_ context.Context, instance nodegroup.Instance) error {
	defer b.lock()()
	if err := b.failures[DeleteNode]; err != nil {
		return err
	}
	delete(b.live.nodes, instance.NodeName)
	return nil
}
