package simulator

import (
	"context"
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
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/simulator/internal/applier"
	"github.com/quotamark/quotamark/simulator/internal/controlplane"
	"github.com/quotamark/quotamark/simulator/internal/hollowhost"
)

// cluster is a run's way into the cluster under test.
type cluster struct {
	controlPlane   *controlplane.ControlPlane
	kubeconfig     string
	endpoint, host builder.Endpoint
	client         kubernetes.Interface
	dynamic        dynamic.Interface
	informers      informers.SharedInformerFactory
	namespaces     corelisters.NamespaceLister
	// guest is set in an existing cluster.
	guest *applier.Guest
}

func (r *run) startControlPlane(ctx context.Context) (err error) {
	if r.options.Kubeconfig != "" {
		return r.join(ctx)
	}
	r.recorder.Say("Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback")
	if r.controlPlane, err = controlplane.Start(ctx, r.sandbox); err != nil {
		return err
	}
	r.kubeconfig = r.controlPlane.Kubeconfig
	if err := controlplane.WriteKubeconfig(filepath.Join(r.out, "kubeconfig"), r.controlPlane.Config); err != nil {
		return err
	}
	// Whatever clusters the configuration names, this run has only its own.
	config := r.scenario.Config
	config.Cluster.UseKubeconfig(r.kubeconfig)
	config.Host.UseKubeconfig(r.kubeconfig)
	config.Kubemark = builder.HollowNode{PodTemplate: hollowhost.PodTemplate()}
	for i, spec := range config.Specs() {
		if node := &config.NodeGroups[i].Node; spec.Backend == builder.Kubemark {
			// A kubelet labels its Node with its own architecture, whatever it is told.
			if named := spec.Labels[corev1.LabelArchStable]; named != "" && named != runtime.GOARCH {
				r.recorder.Warn(fmt.Sprintf("group %s: a hollow kubelet here is %s, not %s; backend kwok can be either", spec.Name, runtime.GOARCH, named))
			}
			node.Labels = labels.Merge(node.Labels, labels.Set{corev1.LabelArchStable: runtime.GOARCH})
		}
	}
	if err := r.connect(); err != nil {
		return err
	}
	for _, name := range []string{r.endpoint.Namespace, r.host.Namespace} {
		_, err := r.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func (r *run) connect() (err error) {
	if r.endpoint, r.host, err = r.scenario.Config.Endpoints(); err != nil {
		return err
	}
	if r.client, err = kubernetes.NewForConfig(r.endpoint.Config); err != nil {
		return err
	}
	r.informers = informers.NewSharedInformerFactoryWithOptions(r.client, 0, informers.WithTransform(func(object any) (any, error) {
		if meta, ok := object.(metav1.Object); ok {
			meta.SetManagedFields(nil)
		}
		return object, nil
	}))
	r.namespaces = r.informers.Core().V1().Namespaces().Lister()
	r.dynamic, err = dynamic.NewForConfig(r.endpoint.Config)
	return err
}

// startNodeHosts starts what brings nodes and pods to life.
func (r *run) startNodeHosts(ctx context.Context) error {
	if r.guest != nil {
		return r.startGuestKwok()
	}
	if err := r.controlPlane.StartControllers(); err != nil {
		return err
	}
	if r.uses(builder.Kwok) {
		if err := r.controlPlane.StartKwok(); err != nil {
			return err
		}
	}
	host := &hollowhost.Host{Sandbox: r.sandbox, Client: r.client, Namespace: r.host.Namespace, Kubeconfig: r.kubeconfig, Capacity: r.capacity}
	return host.Start(ctx)
}

// awaitControllers takes the default service account as the sign that they run.
func (r *run) awaitControllers(ctx context.Context) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := r.client.CoreV1().ServiceAccounts(r.endpoint.Namespace).Get(ctx, "default", metav1.GetOptions{})
		return err == nil, nil
	})
	if err != nil {
		return fmt.Errorf("no controller manager runs: %w", err)
	}
	return nil
}
