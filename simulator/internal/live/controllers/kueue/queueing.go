// Package kueue plays Kueue: it holds Jobs and pods back, and lets them start as their queues have room.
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

// Kinds lists Kueue's.
var Kinds = []platforms.Kind{
	kueue.ClusterQueueKind, kueue.CohortKind, kueue.FlavorKind, kueue.LocalQueueKind, kueue.PriorityClassKind,
}

// batchDelay gathers a burst of changes into one round of admission.
const batchDelay = 100 * time.Millisecond

// Controller is safe for concurrent use.
type Controller struct {
	env framework.Env
	// tenants holds the groups' tenants whose pods get a toleration.
	tenants []nodegroup.Tenant
	// admitted outlives the moment in which the cache still shows a member as waiting. Only Reconcile uses it.
	admitted map[types.UID]kueue.Outcome
	waiting  atomic.Pointer[[]report.Waiting]
}

// Setup adds the controller.
func Setup(env framework.Env, tenants []nodegroup.Tenant) (*Controller, error) {
	c := &Controller{env: env, tenants: tenants, admitted: map[types.UID]kueue.Outcome{}}
	anyChange := framework.Batched(batchDelay, func(client.Object) []reconcile.Request {
		return []reconcile.Request{framework.Key("queues")}
	})
	builder := env.Controller("queueing")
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

// state is Kueue's objects at one moment.
type state struct {
	*kueue.Admission
	objects *kueue.Objects
	set     *queues.Set
}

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

// Reconcile is one round of admission.
func (c *Controller) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	s, err := c.read(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	members, err := c.listMembers(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	usage, admitted := queues.Usage{}, map[types.UID]kueue.Outcome{}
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

func (c *Controller) admit(ctx context.Context, s *state, usage queues.Usage, waiting []member) error {
	defaults, err := c.podDefaults(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(waiting, inOrderOfSubmission)
	asked := make([]kueue.Member, len(waiting))
	for i, m := range waiting {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: m.GetNamespace()}, Spec: *m.Spec.DeepCopy()}
		// Only the defaults matter here. The API server refuses a bad pod once the Job tries to create it.
		defaults.Admit(pod)
		asked[i] = kueue.Member{Meta: m.Meta, Spec: &pod.Spec, Count: m.Count}
	}
	var queued []report.Waiting
	for i, outcome := range s.Decide(usage, asked) {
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

func (c *Controller) release(ctx context.Context, m member, outcome kueue.Outcome) error {
	release := func(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
		outcome.ApplyTo(meta, spec)
		if tenant := (nodegroup.Tenant{ClusterQueue: outcome.Queue.Object.Name}); slices.Contains(c.tenants, tenant) {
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
