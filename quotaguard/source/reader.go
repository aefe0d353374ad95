package source

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/internal/kube/watch"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
)

// Reader reads the limits of every source. It is safe for concurrent use.
type Reader struct {
	// Kueue is Kueue's Configuration, which no API serves. Set it before the first read. Nil means Kueue's defaults.
	Kueue *kueue.Configuration

	discovery  rest.Interface
	namespaces *resource[*corev1.Namespace]
	kinds      []*kindReader

	mu sync.Mutex
	// cached is the Reading that Cached last assembled, and cachedFrom holds the results that it was assembled from.
	cached     Reading
	cachedFrom []kindResult
}

// kindReader reads one kind of one source.
type kindReader struct {
	Kind
	source source
	*resource[*parsedObject]
}

// parsedObject is a decoded object, or the error from decoding it.
type parsedObject struct {
	object metav1.Object
	err    error
	// version changes only when a field that is read changes. The resource version would not do, since an object's
	// status changes with every pod.
	version string
}

// kindResult is the outcome of reading one kind. It is the zero value for a kind that is not installed.
type kindResult struct {
	objects []*parsedObject
	// denied is set if the kind belongs to an optional source, and listing it is forbidden.
	denied bool
	err    error
}

// NewReader returns a Reader for a cluster. It sends no request.
func NewReader(config *rest.Config) (*Reader, error) {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	r := &Reader{
		discovery:  client.RESTClient(),
		namespaces: newResource("namespaces", client.CoreV1().Namespaces(), watch.Trim[*corev1.Namespace]),
	}
	for _, s := range registry() {
		for _, kind := range s.kinds {
			if kind.ManifestOnly {
				continue
			}
			k, err := newKindReader(s, kind, config, client)
			if err != nil {
				return nil, err
			}
			r.kinds = append(r.kinds, k)
		}
	}
	return r, nil
}

// newKindReader returns the reader of one kind. It uses the typed client for core ResourceQuotas, and a dynamic client
// for all other kinds.
func newKindReader(s source, kind Kind, config *rest.Config, client kubernetes.Interface) (*kindReader, error) {
	k := &kindReader{Kind: kind, source: s}
	if s.name == core.name {
		k.resource = newResource(kind.Plural, client.CoreV1().ResourceQuotas(metav1.NamespaceAll), parseCore)
	} else {
		// Each kind gets its own client, and so its own rate limiter.
		untyped, err := dynamic.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		k.resource = newResource(kind.DefinitionName(), platforms.Client{Kind: kind.Kind, Dynamic: untyped}, kind.parse)
	}
	if s.optional {
		k.makeOptional(fmt.Sprintf("%s objects are not read, and a group that needs them stops", kind.Name))
	}
	k.items.Equal = func(a, b *parsedObject) bool { return a.version == b.version }
	return k, nil
}

// parse decodes an object from the dynamic client, after removing all of its status except StatusField.
func (k Kind) parse(object *unstructured.Unstructured) *parsedObject {
	status, hasStatus, _ := unstructured.NestedFieldNoCopy(object.Object, "status", k.StatusField)
	delete(object.Object, "status")
	if hasStatus {
		_ = unstructured.SetNestedField(object.Object, status, "status", k.StatusField) // status is absent
	}
	p := &parsedObject{version: fmt.Sprintf("%s %#v %#v", object.GetUID(), object.Object["spec"], status)}
	data, err := object.MarshalJSON()
	if err == nil {
		p.object, err = k.decode(data)
	}
	if err != nil {
		p.err = fmt.Errorf("%s %s: %w", k.Name, object.GetName(), err)
	}
	return p
}

// Read lists the limits from the API server, so that they are not stale. Only kinds that no ceiling depends on, such as
// PodGroups, may come from a watch.
func (r *Reader) Read(ctx context.Context) Reading {
	namespaces, results, health := r.read(ctx, false)
	reading := r.assemble(results)
	reading.Namespaces = namespaces
	reading.Health = health
	return reading
}

// Watch keeps what Cached returns up to date, until ctx ends.
func (r *Reader) Watch(ctx context.Context) {
	var feeds sync.WaitGroup
	feeds.Go(func() { r.namespaces.feed.Run(ctx) })
	for _, kind := range r.kinds {
		feeds.Go(func() { kind.feed.Run(ctx) })
	}
	feeds.Wait()
}

// Cached is like Read, but takes each kind from its watch while that is current. It returns the same slices until
// something changes, and the caller must not modify them.
func (r *Reader) Cached(ctx context.Context) Reading {
	namespaces, results, health := r.read(ctx, true)
	r.mu.Lock()
	defer r.mu.Unlock()
	isSame := func(a, b kindResult) bool { return a.denied == b.denied && slices.Equal(a.objects, b.objects) }
	if !slices.EqualFunc(results, r.cachedFrom, isSame) {
		r.cached = r.assemble(results)
		r.cachedFrom = results
	}
	reading := r.cached
	reading.Namespaces = namespaces
	reading.Health = health
	return reading
}

// read reads the namespaces and all kinds concurrently. It returns the namespaces, a result for each of r.kinds, and
// each source's first error by name. A failure to read the namespaces counts against the core source.
func (r *Reader) read(ctx context.Context, cached bool) ([]*corev1.Namespace, []kindResult, map[string]error) {
	results := make([]kindResult, len(r.kinds))
	installed := sync.OnceValue(func() sets.Set[string] { return r.installedGroups(ctx) })
	var reads sync.WaitGroup
	for i, kind := range r.kinds {
		reads.Go(func() { results[i] = r.readKind(ctx, kind, cached, installed) })
	}
	namespaces, err := r.namespaces.read(ctx, cached)
	reads.Wait()

	health := map[string]error{core.name: err}
	for i, kind := range r.kinds {
		health[kind.source.name] = cmp.Or(health[kind.source.name], results[i].err)
	}
	return namespaces, results, health
}

// installedGroups asks discovery for the API groups that the cluster serves. It returns nil if it cannot tell.
func (r *Reader) installedGroups(ctx context.Context) sets.Set[string] {
	var list struct {
		Groups []struct{ Name string }
	}
	data, err := r.discovery.Get().AbsPath("/apis").SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil || json.Unmarshal(data, &list) != nil || len(list.Groups) == 0 {
		return nil
	}
	groups := sets.New(corev1.GroupName)
	for _, group := range list.Groups {
		groups.Insert(group.Name)
	}
	return groups
}

// readKind reads one kind, from its watch if cached is set or the kind may lag. A kind that is not installed gives an
// empty result. One object that cannot be decoded fails the whole kind.
func (r *Reader) readKind(
	ctx context.Context, k *kindReader, cached bool, installed func() sets.Set[string],
) kindResult {
	cached = cached || k.mayLag
	// One discovery request saves a list of each kind that is not installed. Discovery may lag, so an uncached read
	// relies on it only for an optional source, whose absence gives no group more headroom.
	fromWatch := cached && k.feed.IsCurrent()
	mayTrustDiscovery := cached || k.source.optional
	if !fromWatch && mayTrustDiscovery && k.Group != "" {
		if groups := installed(); groups != nil && !groups.Has(k.Group) {
			return kindResult{}
		}
	}
	if cached && k.isDenied() {
		return kindResult{denied: true}
	}
	objects, err := k.read(ctx, cached)
	switch {
	case err == nil:
	case k.source.optional && apierrors.IsForbidden(err):
		return kindResult{denied: true}
	case k.Group == "" || !k.isAbsent(ctx, r.discovery, err):
		return kindResult{err: err}
	}
	for _, object := range objects {
		if object.err != nil {
			return kindResult{err: object.err}
		}
	}
	return kindResult{objects: objects}
}

// isAbsent reports whether a list error means that the kind is not installed. When in doubt it returns false, so that
// the error stands and no group grows.
func (k Kind) isAbsent(ctx context.Context, discovery rest.Interface, listErr error) bool {
	// Authorization comes before routing, so a kind that is not installed may answer 403.
	if apierrors.IsForbidden(listErr) {
		listErr = discovery.Get().AbsPath("/apis", k.Group, k.Versions[0]).Do(ctx).Error()
	}
	return apierrors.IsNotFound(listErr)
}

// assemble builds a Reading from the result of each of r.kinds. It tells each source the first of its kinds that may
// not be listed.
func (r *Reader) assemble(results []kindResult) Reading {
	var objects []metav1.Object
	if r.Kueue != nil {
		objects = append(objects, r.Kueue)
	}
	denied := map[string]error{}
	for i, kind := range r.kinds {
		for _, p := range results[i].objects {
			objects = append(objects, p.object)
		}
		if results[i].denied && denied[kind.source.name] == nil {
			denied[kind.source.name] = fmt.Errorf("the provider may not list %s", kind.DefinitionName())
		}
	}
	return assemble(objects, denied)
}
