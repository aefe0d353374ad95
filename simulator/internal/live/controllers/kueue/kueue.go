// Package kueue simulates Kueue: a webhook suspends new Jobs and gates new pods, and a controller admits them when
// their queues have quota, and evicts them. The decisions are those of package queueing, as in the virtual engine.
package kueue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/queueing"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// Kinds lists the kinds of Kueue that the controller reads.
var Kinds = []platforms.Kind{
	kueue.ClusterQueueKind, kueue.CohortKind, kueue.FlavorKind, kueue.LocalQueueKind, kueue.PriorityClassKind,
}

// batchDelay batches a burst of changes into one round of scheduling.
const batchDelay = 100 * time.Millisecond

// Controller is the admission controller and its mutating webhook. Handle and Waiting may be called concurrently with
// Reconcile.
type Controller struct {
	env    framework.Env
	config *kueue.Configuration
	// tenants holds the tenants of dedicated groups, whose pods get a toleration for those groups' nodes.
	tenants []nodegroup.Tenant
	// waiting holds the Jobs that the last round left queued.
	waiting atomic.Pointer[[]report.Waiting]

	// Only Reconcile uses the rest. It is the record of admission, because the cache may still show a member as held.
	queues  *queueing.Manager
	members map[types.UID]*member
	// admission and chain are built from objects whose versions are in versions.
	admission *kueue.Admission
	chain     *admission.Chain
	versions  map[types.UID]string
}

// Setup adds the controller.
func Setup(env framework.Env, config *kueue.Configuration, tenants []nodegroup.Tenant) (*Controller, error) {
	c := &Controller{
		env: env, config: config, tenants: tenants,
		queues: queueing.NewManager(env.Clock, 0), members: map[types.UID]*member{},
	}
	anyChange := framework.Batched(batchDelay, func(client.Object) []reconcile.Request {
		return []reconcile.Request{framework.RequestFor("queues")}
	})
	builder := env.Controller("kueue")
	for _, kind := range []client.Object{&batchv1.Job{}, &appsv1.StatefulSet{}, &corev1.Pod{}, &corev1.Namespace{}} {
		builder.Watches(kind, anyChange)
	}
	for _, kind := range Kinds {
		builder.Watches(kind.New(), anyChange)
	}
	return c, builder.Complete(c)
}

// Waiting lists the Jobs that are queued, and so have no pods. A nil Controller has none.
func (c *Controller) Waiting() []report.Waiting {
	if c == nil {
		return nil
	}
	return ptr.Deref(c.waiting.Load(), nil)
}

// Reconcile brings the scheduler up to date with the cluster, runs it, and then brings the cluster in line with its
// decisions.
func (c *Controller) Reconcile(ctx context.Context, _ reconcile.Request) (result reconcile.Result, _ error) {
	if err := c.readQueues(ctx); err != nil {
		return result, err
	}
	if err := c.readMembers(ctx); err != nil {
		return result, err
	}
	c.queues.Admit()

	var errs []error
	var queued []report.Waiting
	for _, m := range c.members {
		errs = append(errs, client.IgnoreNotFound(m.enforce(ctx)))
		if job, isJob := m.object.(*batchv1.Job); isJob && m.request.IsWaiting() {
			row := report.Waiting{
				Namespace: job.Namespace, Count: m.Requested(), Reason: quotaguard.Queued,
				Detail: c.queues.WhyWaiting(m.request),
			}
			row.Pod, row.Job = workloads.Describe(job)
			queued = append(queued, row)
		}
	}
	c.waiting.Store(&queued)
	if err := errors.Join(errs...); err != nil {
		return result, err
	}
	if deadline := c.queues.NextDeadline(); !deadline.IsZero() {
		result.RequeueAfter = max(deadline.Sub(c.env.Clock.Now()), time.Millisecond)
	}
	return result, nil
}

// readQueues gives the scheduler the queues and the defaults for pods anew, if any of them has changed.
func (c *Controller) readQueues(ctx context.Context) error {
	objects, err := framework.ListSources(ctx, c.env.Manager.GetCache(), Kinds...)
	chain, read, chainErr := c.env.AdmissionChain(ctx)
	namespaces, namespacesErr := framework.List[*corev1.Namespace](ctx, c.env.Client, &corev1.NamespaceList{})
	classes, classesErr := framework.List[*resourceapi.DeviceClass](ctx, c.env.Client, &resourceapi.DeviceClassList{})
	templates, templatesErr := framework.List[*resourceapi.ResourceClaimTemplate](
		ctx, c.env.Client, &resourceapi.ResourceClaimTemplateList{})
	if err := errors.Join(err, chainErr, namespacesErr, classesErr, templatesErr); err != nil {
		return err
	}
	versions := map[types.UID]string{}
	addVersions(versions, slices.Concat(objects, read))
	addVersions(versions, namespaces)
	addVersions(versions, classes)
	addVersions(versions, templates)
	if maps.Equal(versions, c.versions) {
		return nil
	}
	own, set := kueue.Collect(append(objects, c.config)), &queues.Set{}
	own.Build(set) // the guard warns of its problems
	c.admission = kueue.NewAdmission(own, set, namespaces, dra.Objects{DeviceClasses: classes, Templates: templates})
	c.chain, c.versions = chain, versions
	c.queues.SetAdmission(c.admission)
	return nil
}

func addVersions[T metav1.Object](versions map[types.UID]string, objects []T) {
	for _, object := range objects {
		versions[object.GetUID()] = object.GetResourceVersion()
	}
}
