package live

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/live/process"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
)

// startNodeHosts starts the processes that run nodes and pods: kube-controller-manager, kube-scheduler, KWOK and the
// host of the hollow kubelets. An existing cluster needs only KWOK.
func (c *Cluster) startNodeHosts(ctx context.Context) error {
	if c.scope != nil {
		return c.startScopedKwok()
	}
	c.controlPlane.Scheduler = c.Scenario.Scheduler.Live
	if err := c.controlPlane.StartControllers(); err != nil {
		return err
	}
	if c.usesBackend(builder.Kwok) {
		if err := c.controlPlane.StartKwok(); err != nil {
			return err
		}
	}
	host := &hollowhost.Host{
		Sandbox:    c.sandbox,
		Client:     c.client,
		Namespace:  c.host.Namespace,
		Kubeconfig: c.kubeconfig,
		Capacity:   c.capacity,
	}
	if !c.Empty {
		return host.Start(ctx)
	}
	// The user's own provider may put hollow nodes in any namespace. If its configuration names no image, it clones the
	// ReplicationController that is created here.
	host.Namespace = metav1.NamespaceAll
	model := &corev1.ReplicationController{ObjectMeta: metav1.ObjectMeta{Name: "hollow-node"}}
	model.Spec = corev1.ReplicationControllerSpec{Replicas: new(int32(0)), Template: hollowhost.PodTemplate()}
	model.Spec.Template.Labels = map[string]string{"name": model.Name}
	_, err := c.client.CoreV1().ReplicationControllers(c.host.Namespace).Create(ctx, model, metav1.CreateOptions{})
	return errors.Join(err, host.Start(ctx))
}

// setHollowArchitecture gives each kubemark group this machine's architecture label, because a kubelet labels its
// Node with its own architecture whatever it is told. It warns about a group that asked for another.
func (c *Cluster) setHollowArchitecture() {
	config := c.Scenario.Config
	for i, spec := range config.Specs() {
		if spec.Backend != builder.Kubemark {
			continue
		}
		if named := spec.Labels[corev1.LabelArchStable]; named != "" && named != runtime.GOARCH {
			c.warn(fmt.Sprintf("group %s: a hollow kubelet here is %s, not %s; backend kwok can be either",
				spec.Name, runtime.GOARCH, named))
		}
		node := &config.NodeGroups[i].Node
		node.Labels = labels.Merge(node.Labels, labels.Set{corev1.LabelArchStable: runtime.GOARCH})
	}
}

// startScopedKwok runs KWOK for the run's own nodes in an existing cluster. If that has a KWOK too, each node's lease
// decides which of them manages it.
func (c *Cluster) startScopedKwok() error {
	if !c.usesBackend(builder.Kwok) {
		return nil
	}
	args := []string{"--kubeconfig=" + c.kubeconfig, "--selector=" + c.scope.Labels().String()}
	_, err := c.sandbox.Start(process.Spec{Name: "kwok", Component: "kwok", Critical: true, Args: args})
	return err
}

// usesBackend reports whether any node group has the backend. An Empty cluster must be ready for all of them.
func (c *Cluster) usesBackend(backend string) bool {
	return c.Empty || slices.ContainsFunc(c.Scenario.Config.Specs(), func(spec *nodegroup.Spec) bool {
		return spec.Backend == backend
	})
}
