// Package control holds what the platforms' controllers share. Each is a function
// that brings all objects of its kind up to date, and is called again and again.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
)

const period = 400 * time.Millisecond

// Env is a controller's surroundings.
type Env struct {
	Client    kubernetes.Interface
	Dynamic   dynamic.Interface
	Informers informers.SharedInformerFactory
	// Warn tells the user of a fault in an object. It drops repeats.
	Warn func(string)
	// Mine reports whether an object may be touched, from its namespace and its labels.
	Mine func(namespace string, labels map[string]string) bool
	// Marks are the labels that make an object the run's.
	Marks map[string]string
}

// Run calls sync until ctx ends.
func Run(ctx context.Context, name string, sync func(context.Context) error) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := sync(ctx); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "A controller will try again", "controller", name)
		}
	}, period)
}

// Each calls sync for every object of a custom kind that is the run's and not being deleted, with the
// object read as a T too. One that cannot be read so gets a warning.
func Each[T any](ctx context.Context, env Env, resource schema.GroupVersionResource, sync func(*unstructured.Unstructured, *T) error) error {
	list, err := env.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return Benign(err)
	}
	var errs []error
	for i := range list.Items {
		object, typed := &list.Items[i], new(T)
		if object.GetDeletionTimestamp() != nil || !env.Mine(object.GetNamespace(), object.GetLabels()) {
			continue
		}
		data, err := object.MarshalJSON()
		if err == nil {
			err = json.Unmarshal(data, typed)
		}
		if err != nil {
			env.Warn(fmt.Sprintf("%s %s cannot be read: %v", object.GetKind(), klog.KObj(object), err))
		} else if err := Benign(sync(object, typed)); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", klog.KObj(object), err))
		}
	}
	return errors.Join(errs...)
}

// Benign drops the errors that come of acting on a state that has just changed.
func Benign(err error) error {
	if apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

// ErrTaken is for a child whose name another object has.
var ErrTaken = errors.New("an object that it does not own has the name that it needs")

// Mark makes an object the run's.
func (e Env) Mark(meta *metav1.ObjectMeta) { meta.Labels = labels.Merge(meta.Labels, e.Marks) }

// OwnedBy makes an object's controller the only owner of another.
func OwnedBy(owner *unstructured.Unstructured) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
}

// StatusOf reads an object's status as an S.
func StatusOf[S any](object *unstructured.Unstructured) (status S, err error) {
	fields, _, _ := unstructured.NestedMap(object.Object, "status") // with none, the status is empty
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)
	return status, err
}

// SetStatus replaces an object's status, unless it is that already.
func SetStatus[S any](ctx context.Context, env Env, resource schema.GroupVersionResource, object *unstructured.Unstructured, status S) error {
	var wanted unstructured.Unstructured
	data, err := json.Marshal(status)
	if err == nil {
		err = utiljson.Unmarshal(data, &wanted.Object)
	}
	if err != nil || reflect.DeepEqual(object.Object["status"], wanted.Object) {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/status","value":%s}]`, data)
	_, err = env.Dynamic.Resource(resource).Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// Create makes an object of a custom kind from its Go form.
func Create[T any](ctx context.Context, env Env, resource schema.GroupVersionResource, typed T) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	data, err := json.Marshal(typed)
	if err == nil {
		err = object.UnmarshalJSON(data)
	}
	if err != nil {
		return nil, err
	}
	object.SetLabels(labels.Merge(object.GetLabels(), env.Marks))
	return env.Dynamic.Resource(resource).Namespace(object.GetNamespace()).Create(ctx, object, metav1.CreateOptions{})
}
