package live

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// connection holds the clients of the cluster under test.
type connection struct {
	// controlPlane is the embedded control plane. It is nil in an existing cluster.
	controlPlane *controlplane.ControlPlane
	// kubeconfig is the path that child processes connect with.
	kubeconfig string
	// endpoint is the cluster under test, and host is the cluster that runs the pods of its hollow nodes.
	endpoint, host builder.Endpoint
	client         kubernetes.Interface
	dynamic        dynamic.Interface
	manager        manager.Manager
	// scope confines the run to its own objects in an existing cluster. It is nil in an embedded one.
	scope *applier.RunScope
}

// startControlPlane starts the embedded etcd and API server, points the configuration at them and connects. If the user
// named an existing cluster, it connects to that instead.
func (c *Cluster) startControlPlane(ctx context.Context) (err error) {
	if c.Kubeconfig != "" {
		return c.connectExisting(ctx)
	}
	c.progressf("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback")
	var plugins []string
	if c.Scenario.Config.ExtendedResourceToleration {
		plugins = append(plugins, "ExtendedResourceToleration")
	}
	c.controlPlane, err = controlplane.Start(ctx, c.sandbox, plugins...)
	if err != nil {
		return err
	}
	c.kubeconfig = c.controlPlane.Kubeconfig
	if err := controlplane.WriteKubeconfig(filepath.Join(c.out, outdir.Kubeconfig), c.controlPlane.Config); err != nil {
		return err
	}
	// The embedded cluster overrides any cluster that the configuration names.
	config := c.Scenario.Config
	config.Cluster.UseKubeconfig(c.kubeconfig)
	config.Host.UseKubeconfig(c.kubeconfig)
	config.Kubemark = builder.HollowNode{PodTemplate: hollowhost.PodTemplate()}
	c.setHollowArchitecture()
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

// connect checks that the configured cluster is reachable, and creates its clients and the manager.
func (c *Cluster) connect(ctx context.Context) (err error) {
	c.endpoint, c.host, err = c.Scenario.Config.Endpoints()
	if err != nil {
		return err
	}
	c.client, err = kubernetes.NewForConfig(c.endpoint.Config)
	if err != nil {
		return err
	}
	// The manager's first request cannot be interrupted, so first probe the cluster with one that can.
	if err := c.client.Discovery().RESTClient().Get().AbsPath("/api").Do(ctx).Error(); err != nil {
		return fmt.Errorf("cannot reach the cluster at %s: %w", c.endpoint.Config.Host, err)
	}
	c.manager, err = framework.NewManager(c.endpoint.Config)
	if err != nil {
		return err
	}
	c.dynamic, err = dynamic.NewForConfig(c.endpoint.Config)
	return err
}

// awaitControllers waits until kube-controller-manager runs, which shows when it creates the default service account.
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
