package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/quotaguard"
)

// Reader reads quotas straight from the API server. It has no cache to lag, and
// so needs no help to notice a CRD that comes or goes.
type Reader struct {
	client  kubernetes.Interface
	dynamic map[string]dynamic.ResourceInterface
}

// NewReader returns a Reader for a cluster.
func NewReader(config *rest.Config) (*Reader, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	r := &Reader{client: client, dynamic: map[string]dynamic.ResourceInterface{}}
	for _, kind := range ClusterKinds() {
		untyped, err := dynamic.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		r.dynamic[kind.Name] = untyped.Resource(kind.Resource)
	}
	return r, nil
}

// Reading is the quotas of a cluster, and the namespaces that they may cover.
type Reading struct {
	Namespaces []*corev1.Namespace
	Quotas     []quotaguard.Quota
	// Health has an entry for each source: nil if it was read or is not installed.
	Health map[string]error
}

// Err is nil if every source was read.
func (r Reading) Err() error {
	for _, name := range slices.Sorted(maps.Keys(r.Health)) {
		if err := r.Health[name]; err != nil {
			return fmt.Errorf("cannot read %s quotas: %w", name, err)
		}
	}
	return nil
}

// Read asks every source at once.
func (r *Reader) Read(ctx context.Context) Reading {
	var (
		reading = Reading{Health: map[string]error{}}
		mu      sync.Mutex
		wg      sync.WaitGroup
	)
	add := func(name string, quotas []quotaguard.Quota, err error) {
		mu.Lock()
		defer mu.Unlock()
		reading.Quotas = append(reading.Quotas, quotas...)
		reading.Health[name] = errors.Join(reading.Health[name], err)
	}
	wg.Go(func() {
		quotas, err := r.core(ctx)
		add("core", quotas, err)
	})
	for _, kind := range ClusterKinds() {
		wg.Go(func() {
			quotas, err := r.cluster(ctx, kind)
			add(kind.Name, quotas, err)
		})
	}
	namespaces, err := r.client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	wg.Wait()
	if err != nil {
		reading.Health["core"] = err
		return reading
	}
	for i := range namespaces.Items {
		reading.Namespaces = append(reading.Namespaces, &namespaces.Items[i])
	}
	return reading
}

func (r *Reader) core(ctx context.Context) ([]quotaguard.Quota, error) {
	list, err := r.client.CoreV1().ResourceQuotas("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	quotas := make([]quotaguard.Quota, len(list.Items))
	for i := range list.Items {
		quotas[i] = Core(&list.Items[i])
	}
	return quotas, nil
}

func (r *Reader) cluster(ctx context.Context, kind ClusterKind) ([]quotaguard.Quota, error) {
	list, err := r.dynamic[kind.Name].List(ctx, metav1.ListOptions{})
	// Authorization comes before routing, so a kind that is not installed may answer 403.
	if apierrors.IsNotFound(err) || (apierrors.IsForbidden(err) && !r.serves(ctx, kind)) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	quotas := make([]quotaguard.Quota, len(list.Items))
	for i, item := range list.Items {
		delete(item.Object, "status")
		data, err := item.MarshalJSON()
		if err == nil {
			quotas[i], err = kind.Parse(data)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", kind.Kind, item.GetName(), err)
		}
	}
	return quotas, nil
}

// serves errs towards true, which stops growth.
func (r *Reader) serves(ctx context.Context, kind ClusterKind) bool {
	err := r.client.Discovery().RESTClient().Get().AbsPath("/apis", kind.Resource.Group, kind.Resource.Version).Do(ctx).Error()
	return !apierrors.IsNotFound(err)
}
