package framework

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/platforms"
)

// CustomReconciler returns a reconciler for a custom kind, which calls sync with each object both as it is stored and
// decoded as a T. It skips objects that the run does not manage, and reports one that cannot be decoded as bad input.
func CustomReconciler[T any](
	env Env, kind platforms.Kind, sync func(context.Context, *unstructured.Unstructured, *T) error,
) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		object := kind.New()
		if err := env.Client.Get(ctx, request.NamespacedName, object); err != nil || !env.Manages(object) {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		typed, err := As[T](object)
		if err != nil {
			env.BadInput(fmt.Sprintf("%s %s cannot be read: %v", kind.Name, klog.KObj(object), err))
			return reconcile.Result{}, nil
		}
		return reconcile.Result{}, sync(ctx, object, typed)
	}
}

// As decodes an object of a custom kind into a T.
func As[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return typed, json.Unmarshal(data, typed)
}

// WithStatus is a type for As that decodes only an object's status.
type WithStatus[S any] struct {
	Status S `json:"status"`
}

// SetStatus replaces an object's status. It sends no request if the status is unchanged.
func SetStatus[S any](ctx context.Context, env Env, object *unstructured.Unstructured, status S) error {
	var wanted unstructured.Unstructured
	data, err := json.Marshal(status)
	if err == nil {
		err = utiljson.Unmarshal(data, &wanted.Object)
	}
	if err != nil || reflect.DeepEqual(object.Object["status"], wanted.Object) {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/status","value":%s}]`, data)
	return env.Client.Status().Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch))
}

// Create creates an object of a custom kind from its Go value, with the run's labels.
func Create[T any](ctx context.Context, env Env, typed T) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	data, err := json.Marshal(typed)
	if err == nil {
		err = object.UnmarshalJSON(data)
	}
	if err != nil {
		return nil, err
	}
	env.AddRunLabels(object)
	return object, env.Client.Create(ctx, object)
}
