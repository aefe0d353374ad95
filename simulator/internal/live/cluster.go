package live

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/process/controlplane"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
	"github.com/quotamark/quotamark/simulator/internal/outdir"
)

// connection is a run's way into the cluster under test.
type connection struct {
	controlPlane   *controlplane.ControlPlane
	kubeconfig     string
	endpoint, host builder.Endpoint
	client         kubernetes.Interface
	dynamic        dynamic.Interface
	manager        manager.Manager
	// guest is set in an existing cluster.
	guest *applier.Guest
}

func (c *Cluster) startControlPlane(ctx context.Context) (err error) {
	if c.Kubeconfig != "" {
		return c.join(ctx)
	}
	c.say("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback")
	var plugins []string
	if c.Scenario.Config.ExtendedResourceToleration {
		plugins = append(plugins, "ExtendedResourceToleration")
	}
	if c.controlPlane, err = controlplane.Start(ctx, c.sandbox, plugins...); err != nil {
		return err
	}
	c.kubeconfig = c.controlPlane.Kubeconfig
	if err := controlplane.WriteKubeconfig(filepath.Join(c.out, outdir.Kubeconfig), c.controlPlane.Config); err != nil {
		return err
	}
	// Whatever clusters the configuration names, this run has only its own.
	config := c.Scenario.Config
	config.Cluster.UseKubeconfig(c.kubeconfig)
	config.Host.UseKubeconfig(c.kubeconfig)
	config.Kubemark = builder.HollowNode{PodTemplate: hollowhost.PodTemplate()}
	for i, spec := range config.Specs() {
		node := &config.NodeGroups[i].Node
		if spec.Backend == builder.Kubemark {
			// A kubelet labels its Node with its own architecture, whatever it is told.
			if named := spec.Labels[corev1.LabelArchStable]; named != "" && named != runtime.GOARCH {
				c.warn(fmt.Sprintf("group %s: a hollow kubelet here is %s, not %s; backend kwok can be either",
					spec.Name, runtime.GOARCH, named))
			}
			node.Labels = labels.Merge(node.Labels, labels.Set{corev1.LabelArchStable: runtime.GOARCH})
		}
	}
	if err := c.connect(ctx); err != nil {
		return err
	}
	for _, name := range []string{c.endpoint.Namespace, c.host.Namespace} {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		_, err := c.client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func (c *Cluster) connect(ctx context.Context) (err error) {
	if c.endpoint, c.host, err = c.Scenario.Config.Endpoints(); err != nil {
		return err
	}
	if c.client, err = kubernetes.NewForConfig(c.endpoint.Config); err != nil {
		return err
	}
	// The manager's first request cannot be interrupted, so one that can goes before it.
	if err := c.client.Discovery().RESTClient().Get().AbsPath("/api").Do(ctx).Error(); err != nil {
		return fmt.Errorf("cannot reach the cluster at %s: %w", c.endpoint.Config.Host, err)
	}
	if c.manager, err = framework.NewManager(c.endpoint.Config); err != nil {
		return err
	}
	c.dynamic, err = dynamic.NewForConfig(c.endpoint.Config)
	return err
}

// startNodeHosts starts the controllers, KWOK and the host of the hollow kubelets, as needed.
func (c *Cluster) startNodeHosts(ctx context.Context) error {
	if c.guest != nil {
		return c.startGuestKwok()
	}
	if err := c.controlPlane.StartControllers(); err != nil {
		return err
	}
	if c.uses(builder.Kwok) {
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
	// The user's provider may name any namespace. If it names no image, it clones this controller.
	host.Namespace = metav1.NamespaceAll
	model := &corev1.ReplicationController{ObjectMeta: metav1.ObjectMeta{Name: "hollow-node"}}
	model.Spec = corev1.ReplicationControllerSpec{Replicas: new(int32(0)), Template: hollowhost.PodTemplate()}
	model.Spec.Template.Labels = map[string]string{"name": model.Name}
	_, err := c.client.CoreV1().ReplicationControllers(c.host.Namespace).Create(ctx, model, metav1.CreateOptions{})
	return errors.Join(err, host.Start(ctx))
}

// awaitControllers takes the default service account as the sign that they run.
func (c *Cluster) awaitControllers(ctx context.Context) error {
	hasAccount := func(ctx context.Context) (bool, error) {
		_, err := c.client.CoreV1().ServiceAccounts(c.endpoint.Namespace).Get(ctx, "default", metav1.GetOptions{})
		return err == nil, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, hasAccount); err != nil {
		return fmt.Errorf("no controller manager runs: %w", err)
	}
	return nil
}
