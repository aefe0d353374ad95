// Package applier puts a scenario's objects into the cluster, and takes them out.
package applier

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
)

const fieldManager = "quotamark-sim"

// Config is what an Applier needs.
type Config struct {
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Guest is set in a cluster that is not the run's own.
	Guest *Guest
	// Settle is called once a step's namespaces and quotas are in, before its workloads.
	Settle func(context.Context) error
	// Skipped is called for each object that was not applied, and Created for each namespace or
	// service account that had to be created because an object refers to it.
	Skipped, Created func(string)
	// Applied, if set, is called with what became of each object.
	Applied func(Outcome)
}

// Outcome is what became of an object. With neither Stored nor Refusal, the cluster does not know its kind.
type Outcome struct {
	*manifest.Object
	Stored *unstructured.Unstructured
	// Refusal is set if quota admission has turned it away.
	Refusal string
}

// Refusal is an object that quota admission turned away. That is an outcome of a
// run, not an error.
type Refusal struct {
	Kind, Namespace, Name, Message string
}

// Applier applies objects. Only Refusals may be called concurrently.
type Applier struct {
	Config
	kinds *kinds
	// present holds the namespaces and service accounts that this step has already created or found.
	present sets.Set[string]

	mu       sync.Mutex
	refusals map[string]Refusal
}

// New returns an Applier.
func New(config Config) *Applier {
	return &Applier{
		Config:   config,
		kinds:    newKinds(config.Client.Discovery(), config.Dynamic),
		refusals: map[string]Refusal{},
	}
}

// The order in which kinds are applied.
const (
	definitions = iota
	tenants
	policies
	dependencies
	workloads
)

func rank(o *manifest.Object) int {
	switch o.Kind {
	case "CustomResourceDefinition":
		return definitions
	case "Namespace", "Profile", "Workspace":
		return tenants
	case "ResourceQuota", "LimitRange", "PriorityClass", "RuntimeClass", "StorageClass":
		return policies
	case "ServiceAccount", "ConfigMap", "Secret", "PersistentVolume", "PodGroup", "PodTemplate",
		"ResourceClaim", "ResourceClaimTemplate":
		return dependencies
	}
	if _, isLimit := manifest.SourceKind(o.GroupVersionKind); isLimit {
		return policies
	}
	return workloads
}

// Apply creates or updates objects, quotas before the workloads that they limit.
func (a *Applier) Apply(ctx context.Context, objects []*manifest.Object) error {
	a.present = sets.New[string]()
	a.kinds.forget()
	objects = slices.Clone(objects)
	slices.SortStableFunc(objects, func(a, b *manifest.Object) int { return cmp.Compare(rank(a), rank(b)) })
	for i, o := range objects {
		outcome := Outcome{Object: o}
		if err := a.apply(ctx, &outcome); err != nil {
			return err
		}
		if a.Applied != nil {
			a.Applied(outcome)
		}
		// A Profile's namespace must be there before anything goes into it.
		last := i+1 == len(objects) || rank(objects[i+1]) > policies ||
			(o.Kind == "Profile" && objects[i+1].Kind != o.Kind)
		if rank(o) <= policies && last {
			if err := a.Settle(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Applier) apply(ctx context.Context, outcome *Outcome) error {
	o := outcome.Object
	client, namespaced, err := a.clientFor(ctx, o)
	if client == nil {
		return err
	}
	object, err := toApply(o, namespaced)
	if err != nil {
		return err
	}
	if namespaced {
		if err := a.provideFor(ctx, object); err != nil {
			return o.Errorf("", "%v", err)
		}
	}
	if err := a.Guest.claim(ctx, client, object); err != nil {
		return o.Errorf("", "%v", err)
	}
	// A new quota refuses everything until its usage has been counted.
	tryApply := func(context.Context) (bool, error) {
		options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
		outcome.Stored, err = client.Apply(ctx, o.Name, object, options)
		return err == nil || !strings.Contains(err.Error(), "status unknown for quota"), nil
	}
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 30*time.Second, true, tryApply)
	if err == nil {
		err = a.applyStatus(ctx, client, o)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.refusals, o.String())
	switch {
	case isQuotaRefusal(err):
		outcome.Stored, outcome.Refusal = nil, err.Error()
		a.refusals[o.String()] = Refusal{o.Kind, o.Namespace, o.Name, outcome.Refusal}
		if o.Kind != "Pod" {
			a.Skipped(fmt.Sprintf("%s: %v", o, err))
		}
	case err != nil:
		return o.Errorf("", "the cluster refused it: %v", err)
	}
	return nil
}

// applyStatus writes the one field of an object's status that the guard reads, such as the state of a Volcano Queue.
// In an existing cluster, the status is left to the platform's own controller.
func (a *Applier) applyStatus(ctx context.Context, client dynamic.ResourceInterface, o *manifest.Object) error {
	kind, _ := manifest.SourceKind(o.GroupVersionKind)
	if a.Guest != nil || kind.StatusField == "" {
		return nil
	}
	given, err := manifest.As[struct {
		Status map[string]json.RawMessage `json:"status"`
	}](o)
	if err != nil {
		return err
	}
	// A field that the object no longer has becomes null, which removes it.
	patch, err := json.Marshal(map[string]map[string]json.RawMessage{
		"status": {kind.StatusField: given.Status[kind.StatusField]},
	})
	if err == nil {
		_, err = client.Patch(ctx, o.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}

func isQuotaRefusal(err error) bool {
	return apierrors.IsForbidden(err) &&
		(strings.Contains(err.Error(), "exceeded quota") || strings.Contains(err.Error(), "failed quota"))
}

// clientFor returns nil for a kind that the cluster does not know, and reports the object as skipped.
func (a *Applier) clientFor(
	ctx context.Context, o *manifest.Object,
) (client dynamic.ResourceInterface, namespaced bool, err error) {
	mapping, err := a.kinds.find(ctx, o.GroupVersionKind)
	switch {
	case err != nil:
		return nil, false, o.Errorf("", "%v", err)
	case mapping == nil:
		a.Skipped(fmt.Sprintf("%s %s: the cluster does not know the kind %s of %s",
			o.Kind, o.Name, o.Kind, o.GroupVersion()))
		return nil, false, nil
	case mapping.Scope.Name() == meta.RESTScopeNameNamespace:
		return a.Dynamic.Resource(mapping.Resource).Namespace(o.Namespace), true, nil
	}
	return a.Dynamic.Resource(mapping.Resource), false, nil
}

// toApply drops the status and the metadata that an object has if it was exported from another cluster.
func toApply(o *manifest.Object, namespaced bool) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(o.JSON, &object.Object); err != nil {
		return nil, o.Errorf("", "%v", err)
	}
	delete(object.Object, "status")
	for _, field := range []string{
		"uid", "resourceVersion", "creationTimestamp", "generation", "generateName", "ownerReferences", "namespace",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	object.SetGroupVersionKind(o.GroupVersionKind)
	object.SetName(o.Name)
	if namespaced {
		object.SetNamespace(o.Namespace)
	}
	return object, nil
}

// Delete removes objects, workloads first. An object that does not exist is not an error.
func (a *Applier) Delete(ctx context.Context, objects []*manifest.Object) error {
	objects = slices.Clone(objects)
	slices.SortStableFunc(objects, func(a, b *manifest.Object) int { return cmp.Compare(rank(b), rank(a)) })
	for _, o := range objects {
		client, _, err := a.clientFor(ctx, o)
		if err != nil {
			return err
		}
		if client == nil {
			continue
		}
		if err = a.Guest.check(ctx, client, o.Name); err == nil {
			background := ptr.To(metav1.DeletePropagationBackground)
			err = client.Delete(ctx, o.Name, metav1.DeleteOptions{PropagationPolicy: background})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return o.Errorf("", "cannot delete it: %v", err)
		}
		a.mu.Lock()
		delete(a.refusals, o.String())
		a.mu.Unlock()
	}
	if len(objects) > 0 && rank(objects[len(objects)-1]) <= policies {
		return a.Settle(ctx)
	}
	return nil
}

// Refusals lists the objects that quota admission has turned away.
func (a *Applier) Refusals() []Refusal {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.refusals))
}
