// Package keda simulates KEDA's operator without its triggers: it holds the target of each ScaledObject within its
// range. HorizontalPodAutoscalers need no such controller, since Kubernetes' own does that much without metrics.
package keda

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// pollPeriod is how often a target is read, since it may be created or applied again at any time.
const pollPeriod = time.Second

type controller struct{ framework.Env }

// Setup adds the controller, which is keyed by ScaledObject.
func Setup(env framework.Env) error {
	return env.Controller("keda").For(scaling.ScaledObjectKind.New()).Complete(controller{env})
}

// Reconcile resizes the target of a ScaledObject, and requeues it for as long as it exists.
func (c controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	kind := scaling.ScaledObjectKind
	stored := kind.New()
	if err := c.Client.Get(ctx, request.NamespacedName, stored); err != nil || !c.Manages(stored) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	object, err := framework.As[scaling.Object](stored)
	if err != nil {
		c.BadInput(fmt.Sprintf("%s %s cannot be read: %v", kind.Name, request.NamespacedName, err))
		return reconcile.Result{}, nil
	}
	key := scaling.Key{Group: kind.Group, Kind: kind.Name, Namespace: request.Namespace, Name: request.Name}
	scaler := object.Scaler(key)
	if !scaler.Target.IsScalable() || scaler.Target.Name == "" || !scaler.HasValidRange() {
		return reconcile.Result{}, nil
	}
	if err := c.resize(ctx, scaler); err != nil && !framework.IsRace(err) {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: pollPeriod}, nil
}

// resize brings the replicas of a scaler's target within its range.
func (c controller) resize(ctx context.Context, scaler *scaling.Scaler) error {
	key := scaler.Target
	target := &unstructured.Unstructured{}
	target.SetGroupVersionKind(schema.GroupVersionKind{Group: key.Group, Version: "v1", Kind: key.Kind})
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Name}, target); err != nil {
		return err
	}
	replicas, _, _ := unstructured.NestedInt64(target.Object, "spec", "replicas") // the API server has defaulted it
	clamped := int64(scaler.Clamp(int(replicas)))
	if clamped == replicas || !c.Manages(target) {
		return nil
	}
	if err := unstructured.SetNestedField(target.Object, clamped, "spec", "replicas"); err != nil {
		return err
	}
	return c.Client.Update(ctx, target)
}
