// Package kueue simulates Kueue: a webhook suspends new Jobs and gates new pods, and a controller admits them when
// their queues have quota.
package kueue

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourceapi "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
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
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// Kinds lists the kinds of Kueue that the controller reads.
var Kinds = []platforms.Kind{
	kueue.ClusterQueueKind, kueue.CohortKind, kueue.FlavorKind, kueue.LocalQueueKind, kueue.PriorityClassKind,
}

// batchDelay batches a burst of changes into one admission cycle.
const batchDelay = 100 * time.Millisecond

// Controller is the admission controller and its mutating webhook. Handle and Waiting may be called concurrently with
// Reconcile.
type Controller struct {
	env framework.Env
	// tenants holds the tenants of dedicated groups, whose pods get a toleration for those groups' nodes.
	tenants []nodegroup.Tenant
	// admitted holds the outcome of each admitted member until it ends. It is the record of admission, because the
	// cache may still show the member as held. Only Reconcile uses it.
	admitted map[types.UID]kueue.Outcome
	// waiting holds the Jobs that the last cycle left queued.
	waiting atomic.Pointer[[]report.Waiting]
}

// Setup adds the controller.
func Setup(env framework.Env, tenants []nodegroup.Tenant) (*Controller, error) {
	c := &Controller{env: env, tenants: tenants, admitted: map[types.UID]kueue.Outcome{}}
	anyChange := framework.Batched(batchDelay, func(client.Object) []reconcile.Request {
		return []reconcile.Request{framework.RequestFor("queues")}
	})
	builder := env.Controller("kueue")
	for _, kind := range []client.Object{&batchv1.Job{}, &corev1.Pod{}, &corev1.Namespace{}} {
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

// state is a snapshot of Kueue's objects, prepared for admission decisions.
type state struct {
	*kueue.Admission
	objects *kueue.Objects
	set     *queues.Set
}

// read takes a snapshot from the cache.
func (c *Controller) read(ctx context.Context) (*state, error) {
	objects, err := framework.ListSources(ctx, c.env.Manager.GetCache(), Kinds...)
	if err != nil {
		return nil, err
	}
	namespaces, err := framework.List[*corev1.Namespace](ctx, c.env.Client, &corev1.NamespaceList{})
	classes, classesErr := framework.List[*resourceapi.DeviceClass](ctx, c.env.Client, &resourceapi.DeviceClassList{})
	templates, templatesErr := framework.List[*resourceapi.ResourceClaimTemplate](
		ctx, c.env.Client, &resourceapi.ResourceClaimTemplateList{})
	s := &state{objects: kueue.Collect(objects), set: &queues.Set{}}
	s.objects.Build(s.set) // the guard warns of its problems
	devices := dra.Objects{DeviceClasses: classes, Templates: templates}
	s.Admission = kueue.NewAdmission(s.objects, s.set, namespaces, devices)
	return s, errors.Join(err, classesErr, templatesErr)
}

// Reconcile runs one admission cycle: it charges the admitted members to their queues, admits the waiting ones that
// fit, and releases each admitted member that is still held.
func (c *Controller) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	s, err := c.read(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	members, err := c.listMembers(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	usage := queues.Usage{}
	admitted := map[types.UID]kueue.Outcome{}
	var waiting []member
	for _, m := range members {
		if outcome, known := c.admitted[m.GetUID()]; known {
			outcome.Charge(usage, s.set, m.Count)
			admitted[m.GetUID()] = outcome
		} else if m.isHeld && s.LocalQueueOf(m.GetNamespace(), m.GetLabels()) != "" {
			waiting = append(waiting, m)
		}
	}
	c.admitted = admitted
	if err := c.admit(ctx, s, usage, waiting); err != nil {
		return reconcile.Result{}, err
	}
	var errs []error
	for _, m := range members {
		if outcome, known := c.admitted[m.GetUID()]; known && m.isHeld {
			errs = append(errs, client.IgnoreNotFound(c.release(ctx, m, outcome)))
		}
	}
	return reconcile.Result{}, errors.Join(errs...)
}

// admit decides on the waiting members, with ties in order of submission. It adds those that fit to c.admitted, and
// publishes the Jobs that stay queued.
func (c *Controller) admit(ctx context.Context, s *state, usage queues.Usage, waiting []member) error {
	defaults, err := c.podDefaults(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(waiting, compareSubmission)
	requested := make([]kueue.Member, len(waiting))
	for i, m := range waiting {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: m.GetNamespace()}, Spec: *m.Spec.DeepCopy()}
		// Only the defaults matter here. The API server refuses a bad pod once the Job tries to create it.
		defaults.Admit(pod)
		requested[i] = kueue.Member{Meta: m.Meta, Spec: &pod.Spec, Count: m.Count}
	}
	var queued []report.Waiting
	for i, outcome := range s.Decide(usage, requested) {
		m := waiting[i]
		if outcome.Queue != nil {
			c.admitted[m.GetUID()] = outcome
		} else if _, isJob := m.Object.(*batchv1.Job); isJob {
			row := report.Waiting{
				Namespace: m.GetNamespace(), Count: m.Count, Reason: quotaguard.Queued, Detail: outcome.Why,
			}
			row.Pod, row.Job = workloads.Describe(m)
			queued = append(queued, row)
		}
	}
	c.waiting.Store(&queued)
	return nil
}

// podDefaults returns the admission chain for the cluster's present LimitRanges and classes.
func (c *Controller) podDefaults(ctx context.Context) (*admission.Chain, error) {
	var objects []metav1.Object
	for _, list := range []client.ObjectList{
		&corev1.LimitRangeList{}, &schedulingv1.PriorityClassList{}, &nodev1.RuntimeClassList{},
	} {
		items, err := framework.List[client.Object](ctx, c.env.Client, list)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			objects = append(objects, item)
		}
	}
	return admission.NewChain(objects), nil
}

// release lets an admitted member start: it resumes a Job or ungates a pod, and adds the node labels and tolerations of
// its flavors and its tenant.
func (c *Controller) release(ctx context.Context, m member, outcome kueue.Outcome) error {
	release := func(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
		outcome.ApplyTo(meta, spec)
		tenant := nodegroup.Tenant{ClusterQueue: outcome.Queue.Object.Name}
		if slices.Contains(c.tenants, tenant) {
			admission.TolerateTenant(spec, tenant)
		}
	}
	released := m.DeepCopyObject().(client.Object)
	switch object := released.(type) {
	case *batchv1.Job:
		object.Spec.Suspend = new(false)
		release(&object.Spec.Template.ObjectMeta, &object.Spec.Template.Spec)
	case *corev1.Pod:
		release(&object.ObjectMeta, &object.Spec)
	}
	return c.env.Client.Patch(ctx, released, client.MergeFrom(m.Object))
}
