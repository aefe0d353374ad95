// Package tenant says why the workloads of one namespace wait, from what that namespace's view role can read. It does
// not apply the rules, which need the whole cluster. It collects what the controllers, Kueue, the scheduler,
// cluster-autoscaler and the guard have written on the tenant's own objects.
package tenant

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/workload"
)

// Namespace holds the objects of one namespace.
type Namespace struct {
	Name        string
	Quotas      corev1.ResourceQuotaList
	Pods        corev1.PodList
	Events      corev1.EventList
	Controllers workload.Controllers
	// Workloads is empty if Kueue is not installed, or the role may not list them.
	Workloads []kueue.LiveWorkload
}

// Read lists the objects of a namespace.
func Read(ctx context.Context, config *rest.Config, name string) (*Namespace, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	// The view role may get its own Namespace. A narrower role need not.
	if _, err := client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return nil, err
	}
	ns := &Namespace{Name: name}
	readers, ctx := errgroup.WithContext(ctx)
	list := func(group rest.Interface, resource string, into runtime.Object) {
		readers.Go(func() error {
			if err := group.Get().Namespace(name).Resource(resource).Do(ctx).Into(into); err != nil {
				return fmt.Errorf("cannot list the %s of namespace %s: %w", resource, name, err)
			}
			return nil
		})
	}
	core, apps := client.CoreV1().RESTClient(), client.AppsV1().RESTClient()
	list(core, "resourcequotas", &ns.Quotas)
	list(core, "pods", &ns.Pods)
	list(core, "events", &ns.Events)
	list(core, "replicationcontrollers", &ns.Controllers.ReplicationControllers)
	list(apps, "replicasets", &ns.Controllers.ReplicaSets)
	list(apps, "statefulsets", &ns.Controllers.StatefulSets)
	list(client.BatchV1().RESTClient(), "jobs", &ns.Controllers.Jobs)
	readers.Go(func() error { return ns.readWorkloads(ctx, config) })
	return ns, readers.Wait()
}

func (ns *Namespace) readWorkloads(ctx context.Context, config *rest.Config) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	workloads := platforms.Client{Kind: kueue.WorkloadKind, Dynamic: client, Namespace: ns.Name}
	list, err := workloads.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot list Kueue's workloads of namespace %s: %w", ns.Name, err)
	}
	ns.Workloads = make([]kueue.LiveWorkload, len(list.Items))
	for i, item := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &ns.Workloads[i]); err != nil {
			return fmt.Errorf("workload %s/%s: %w", ns.Name, item.GetName(), err)
		}
	}
	return nil
}
