// Package applier applies a scenario's objects to a cluster in dependency order, and deletes them.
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
	"github.com/quotamark/quotamark/internal/platforms/kueue"
)

const fieldManager = "quotamark-sim"

// Config is what an Applier needs.
type Config struct {
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Scope confines the Applier to the run's own objects in an existing cluster. It is nil in an embedded one.
	Scope *RunScope
	// Settle waits until admission enforces the current namespaces and quotas. It is called after they change, and
	// before any workload is applied.
	Settle func(context.Context) error
	// Skipped is called for each object that was not applied, and Created for each namespace or
	// service account that had to be created because an object refers to it.
	Skipped, Created func(string)
	// Applied, if set, is called with the outcome of each object.
	Applied func(Outcome)
}

// Outcome is the result of applying one object. If neither Stored nor Refusal is set, the cluster does not know the
// object's kind.
type Outcome struct {
	*manifest.Object
	// Stored is the object as the API server returned it.
	Stored *unstructured.Unstructured
	// Refusal is the error message, if quota admission has rejected the object.
	Refusal string
}

// Refusal is an object that quota admission has rejected. That is a result of the run, not an error.
type Refusal struct {
	Kind, Namespace, Name, Message string
}

// Applier applies and deletes objects. Only Refusals may be called concurrently with another method.
type Applier struct {
	Config
	kinds *kindResolver
	// present holds the namespaces and service accounts that this step has already created or found.
	present sets.Set[string]

	// mu guards refusals, which is keyed by the object's kind, namespace and name.
	mu       sync.Mutex
	refusals map[string]Refusal
}

// New returns an Applier.
func New(config Config) *Applier {
	return &Applier{
		Config:   config,
		kinds:    newKindResolver(config.Client.Discovery(), config.Dynamic),
		refusals: map[string]Refusal{},
	}
}

// The ranks of kinds. Objects are applied in ascending order of rank, and deleted in descending order.
const (
	rankDefinitions = iota
	rankTenants
	rankPolicies
	rankDependencies
	rankWorkloads
)

// rank returns the position of an object's kind in the order of application.
func rank(o *manifest.Object) int {
	switch o.Kind {
	case "CustomResourceDefinition":
		return rankDefinitions
	case "Namespace", "Profile", "Workspace":
		return rankTenants
	case "ResourceQuota", "LimitRange", "PriorityClass", "RuntimeClass", "StorageClass":
		return rankPolicies
	case "ServiceAccount", "ConfigMap", "Secret", "PersistentVolume", "PodGroup", "PodTemplate",
		"ResourceClaim", "ResourceClaimTemplate":
		return rankDependencies
	}
	if _, isLimit := manifest.SourceKind(o.GroupVersionKind); isLimit {
		return rankPolicies
	}
	return rankWorkloads
}

// Apply creates or updates objects, quotas before the workloads that they limit.
func (a *Applier) Apply(ctx context.Context, objects []*manifest.Object) error {
	a.present = sets.New[string]()
	a.kinds.reset()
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
		if mustSettleAfter(o, objects[i+1:]) {
			if err := a.Settle(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// mustSettleAfter reports whether to wait for admission between an object and the rest, which are sorted by rank.
// That is so after the last namespace or quota. It is also so after a series of Profiles, because their namespaces
// must exist before anything is applied in them.
func mustSettleAfter(o *manifest.Object, rest []*manifest.Object) bool {
	if rank(o) > rankPolicies {
		return false
	}
	if len(rest) == 0 || rank(rest[0]) > rankPolicies {
		return true
	}
	return o.Kind == "Profile" && rest[0].Kind != "Profile"
}

// apply sends one object to the cluster with server-side apply, and fills in its outcome.
// An unknown kind and a rejection by a quota are outcomes, not errors.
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
		if err := a.ensurePrerequisites(ctx, object); err != nil {
			return o.Errorf("", "%v", err)
		}
	}
	if err := a.Scope.claim(ctx, client, object); err != nil {
		return o.Errorf("", "%v", err)
	}
	// Retry while a new quota rejects everything, which it does until its usage has been counted. After a timeout, err
	// holds the last rejection.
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
		outcome.Stored = nil
		outcome.Refusal = err.Error()
		a.refusals[o.String()] = Refusal{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Message: outcome.Refusal}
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
	if a.Scope != nil || kind.StatusField == "" {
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

// isQuotaRefusal reports whether quota admission has rejected a request. Only the message tells this from other
// Forbidden errors.
func isQuotaRefusal(err error) bool {
	return apierrors.IsForbidden(err) &&
		(strings.Contains(err.Error(), "exceeded quota") || strings.Contains(err.Error(), "failed quota"))
}

// clientFor returns the client for an object's resource and namespace. If the cluster does not know the kind, it
// reports the object as skipped and returns a nil client.
func (a *Applier) clientFor(
	ctx context.Context, o *manifest.Object,
) (client dynamic.ResourceInterface, namespaced bool, err error) {
	// Kueue's Configuration is a file that no cluster serves. The run has had it from the start.
	if kueue.ConfigurationKind.Is(o.GroupVersionKind) {
		return nil, false, nil
	}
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

// toApply returns the object to send to the API server. It drops the status and the metadata that an object has if it
// was exported from another cluster.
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
		err = a.Scope.checkNotForeign(ctx, client, o.Name)
		if err == nil {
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
	if len(objects) > 0 && rank(objects[len(objects)-1]) <= rankPolicies {
		return a.Settle(ctx)
	}
	return nil
}

// Refusals lists the objects that quota admission rejected when they were last applied, unless they have since been
// deleted.
func (a *Applier) Refusals() []Refusal {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.refusals))
}
