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
)

// Reader reads the limits of every source. It is safe for concurrent use.
type Reader struct {
	discovery  rest.Interface
	namespaces *resource[*corev1.Namespace]
	kinds      []*kindReader

	mu sync.Mutex
	// cached is the last result of Cached, and cachedFrom each kind's part of it.
	cached     Reading
	cachedFrom []part
}

// kindReader reads one kind of one source.
type kindReader struct {
	Kind
	source source
	*resource[*parsed]
}

// parsed is an object, or why it cannot be read.
type parsed struct {
	object metav1.Object
	err    error
	// version changes only with what is read of the object. Most of its status changes with every pod.
	version string
}

// part is what a kindReader has found.
type part struct {
	objects []*parsed
	denied  bool
	err     error
}

// NewReader returns a Reader for a cluster.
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

func newKindReader(s source, kind Kind, config *rest.Config, client kubernetes.Interface) (*kindReader, error) {
	k := &kindReader{Kind: kind, source: s}
	if s.name == core.name {
		k.resource = newResource(kind.Plural, client.CoreV1().ResourceQuotas(metav1.NamespaceAll), parseCore)
	} else {
		// Each has a rate limiter of its own.
		untyped, err := dynamic.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		k.resource = newResource(kind.DefinitionName(), platforms.Client{Kind: kind.Kind, Dynamic: untyped}, kind.parse)
	}
	if s.optional {
		k.makeOptional(fmt.Sprintf("%s objects are not read, and a group that needs them stops", kind.Name))
	}
	k.items.Equal = func(a, b *parsed) bool { return a.version == b.version }
	return k, nil
}

func (k Kind) parse(object *unstructured.Unstructured) *parsed {
	status, hasStatus, _ := unstructured.NestedFieldNoCopy(object.Object, "status", k.StatusField)
	delete(object.Object, "status")
	if hasStatus {
		_ = unstructured.SetNestedField(object.Object, status, "status", k.StatusField) // nothing is in the way
	}
	p := &parsed{version: fmt.Sprintf("%s %#v %#v", object.GetUID(), object.Object["spec"], status)}
	data, err := object.MarshalJSON()
	if err == nil {
		p.object, err = k.decode(data)
	}
	if err != nil {
		p.err = fmt.Errorf("%s %s: %w", k.Name, object.GetName(), err)
	}
	return p
}

// Read asks the API server, so no cache can lag.
func (r *Reader) Read(ctx context.Context) Reading {
	namespaces, parts, health := r.read(ctx, false)
	reading := r.assemble(parts)
	reading.Namespaces, reading.Health = namespaces, health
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

// Cached is Read, but takes from Watch each kind that has an open watch. It
// returns the same slices until something changes, and they must not be written to.
func (r *Reader) Cached(ctx context.Context) Reading {
	namespaces, parts, health := r.read(ctx, true)
	r.mu.Lock()
	defer r.mu.Unlock()
	isSame := func(a, b part) bool { return a.denied == b.denied && slices.Equal(a.objects, b.objects) }
	if !slices.EqualFunc(parts, r.cachedFrom, isSame) {
		r.cached, r.cachedFrom = r.assemble(parts), parts
	}
	reading := r.cached
	reading.Namespaces, reading.Health = namespaces, health
	return reading
}

// read asks for every kind at once.
func (r *Reader) read(ctx context.Context, cached bool) ([]*corev1.Namespace, []part, map[string]error) {
	parts := make([]part, len(r.kinds))
	installed := sync.OnceValue(func() sets.Set[string] { return r.installedGroups(ctx) })
	var reads sync.WaitGroup
	for i, kind := range r.kinds {
		reads.Go(func() { parts[i] = r.readKind(ctx, kind, cached, installed) })
	}
	namespaces, err := r.namespaces.read(ctx, cached)
	reads.Wait()

	health := map[string]error{core.name: err}
	for i, kind := range r.kinds {
		health[kind.source.name] = cmp.Or(health[kind.source.name], parts[i].err)
	}
	return namespaces, parts, health
}

// installedGroups returns nil if it cannot tell.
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

func (r *Reader) readKind(ctx context.Context, k *kindReader, cached bool, installed func() sets.Set[string]) part {
	cached = cached || k.mayLag
	// One question saves a list of each kind that is not installed. Its answer may be a moment late, so
	// a grant relies on it only for an optional source, whose absence gives no group more room.
	if isCurrent := cached && k.feed.IsCurrent(); !isCurrent && (cached || k.source.optional) && k.Group != "" {
		if groups := installed(); groups != nil && !groups.Has(k.Group) {
			return part{}
		}
	}
	if cached && k.isDenied() {
		return part{denied: true}
	}
	objects, err := k.read(ctx, cached)
	switch {
	case err == nil:
	case k.source.optional && apierrors.IsForbidden(err):
		return part{denied: true}
	case k.Group == "" || !k.isAbsent(ctx, r.discovery, err):
		return part{err: err}
	}
	for _, object := range objects {
		if object.err != nil {
			return part{err: object.err}
		}
	}
	return part{objects: objects}
}

// isAbsent reports whether a list error means that the kind is not installed. In doubt it returns false, which
// stops growth.
func (k Kind) isAbsent(ctx context.Context, discovery rest.Interface, listErr error) bool {
	// Authorization comes before routing, so a kind that is not installed may answer 403.
	if apierrors.IsForbidden(listErr) {
		listErr = discovery.Get().AbsPath("/apis", k.Group, k.Versions[0]).Do(ctx).Error()
	}
	return apierrors.IsNotFound(listErr)
}

func (r *Reader) assemble(parts []part) Reading {
	var objects []metav1.Object
	denied := map[string]error{}
	for i, kind := range r.kinds {
		for _, p := range parts[i].objects {
			objects = append(objects, p.object)
		}
		if parts[i].denied && denied[kind.source.name] == nil {
			denied[kind.source.name] = fmt.Errorf("the provider may not list %s", kind.DefinitionName())
		}
	}
	return assemble(objects, denied)
}
