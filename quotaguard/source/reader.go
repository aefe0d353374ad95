package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/internal/watch"
	"github.com/quotamark/quotamark/quotaguard"
)

// coreSource names the ResourceQuotas, and the namespaces, in Reading.Health.
const coreSource = "core"

// Reader reads the quotas of every source. It is safe for concurrent use.
type Reader struct {
	namespaces *resource[*corev1.Namespace]
	sources    []quotaSource

	mu sync.Mutex
	// cachedQuotas is the last result of Cached, and cachedFrom each source's part of it.
	cachedQuotas []quotaguard.Quota
	cachedFrom   [][]*parsed
}

type quotaSource struct {
	name string
	*resource[*parsed]
	// isAbsent reports whether an error means only that the kind is not installed.
	isAbsent func(context.Context, error) bool
}

// parsed is a quota, or why it cannot be read.
type parsed struct {
	quota quotaguard.Quota
	err   error
	// spec is the serialized spec, for detecting changes. The status is left out, since it changes with every pod
	// and does not matter.
	spec string
}

// NewReader returns a Reader for a cluster.
func NewReader(config *rest.Config) (*Reader, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	core := client.CoreV1()
	r := &Reader{namespaces: newResource("namespaces", core.Namespaces(), watch.Trim[*corev1.Namespace])}
	r.sources = append(r.sources, quotaSource{
		name:     coreSource,
		resource: newResource("resourcequotas", core.ResourceQuotas(metav1.NamespaceAll), parseCore),
		isAbsent: func(context.Context, error) bool { return false },
	})
	for _, kind := range ClusterKinds() {
		// Each has a rate limiter of its own.
		untyped, err := dynamic.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		name := kind.Resource.GroupResource().String()
		r.sources = append(r.sources, quotaSource{
			name:     kind.Name,
			resource: newResource(name, untyped.Resource(kind.Resource), kind.parseObject),
			isAbsent: func(ctx context.Context, err error) bool { return kind.isAbsent(ctx, client.RESTClient(), err) },
		})
	}
	for _, source := range r.sources {
		source.items.Equal = func(a, b *parsed) bool { return a.quota.Object == b.quota.Object && a.spec == b.spec }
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

// Read asks the API server, so no cache can lag.
func (r *Reader) Read(ctx context.Context) Reading {
	reading, parts := r.read(ctx, false)
	reading.Quotas = quotasOf(parts)
	return reading
}

// Watch keeps what Cached returns up to date, until ctx ends.
func (r *Reader) Watch(ctx context.Context) {
	var feeds sync.WaitGroup
	feeds.Go(func() { r.namespaces.feed.Run(ctx) })
	for _, source := range r.sources {
		feeds.Go(func() { source.feed.Run(ctx) })
	}
	feeds.Wait()
}

// Cached is Read, but takes from Watch each kind that has an open watch. It
// returns the same slices until something changes, and they must not be written to.
func (r *Reader) Cached(ctx context.Context) Reading {
	reading, parts := r.read(ctx, true)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.EqualFunc(parts, r.cachedFrom, slices.Equal) {
		r.cachedQuotas, r.cachedFrom = quotasOf(parts), parts
	}
	reading.Quotas = r.cachedQuotas
	return reading
}

// read asks every source at once, and returns each one's quotas.
func (r *Reader) read(ctx context.Context, cached bool) (Reading, [][]*parsed) {
	parts, errs := make([][]*parsed, len(r.sources)), make([]error, len(r.sources))
	var reads sync.WaitGroup
	for i, source := range r.sources {
		reads.Go(func() { parts[i], errs[i] = source.quotas(ctx, cached) })
	}
	namespaces, err := r.namespaces.read(ctx, cached)
	reads.Wait()

	reading := Reading{Namespaces: namespaces, Health: map[string]error{}}
	for i, source := range r.sources {
		reading.Health[source.name] = errs[i]
	}
	if err != nil {
		reading.Health[coreSource] = err
	}
	return reading, parts
}

func (s quotaSource) quotas(ctx context.Context, cached bool) ([]*parsed, error) {
	quotas, err := s.read(ctx, cached)
	if err != nil && !s.isAbsent(ctx, err) {
		return nil, err
	}
	for _, q := range quotas {
		if q.err != nil {
			return nil, q.err
		}
	}
	return quotas, nil
}

func quotasOf(parts [][]*parsed) (quotas []quotaguard.Quota) {
	for _, q := range slices.Concat(parts...) {
		quotas = append(quotas, q.quota)
	}
	return slices.Clip(quotas)
}
