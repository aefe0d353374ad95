// Package profiles simulates Kubeflow's Profile controller: it keeps each Profile's namespace and quotas as the Profile
// says.
package profiles

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// Controller reconciles Profiles. It is safe for concurrent use.
type Controller struct {
	env      framework.Env
	settings *builder.Profiles
	events   events.EventRecorder

	// mu serializes reconciles, and guards lastSync.
	mu sync.Mutex
	// lastSync holds the result of each Profile's last reconcile. It is not read back from the quota, which anyone may
	// have edited or deleted.
	lastSync map[types.UID]syncState
}

// syncState is what the controller remembers of a Profile.
type syncState struct {
	// lastGood holds the last valid limits from the Profile's labels, which apply while a label is invalid.
	lastGood corev1.ResourceList
	// version is the Profile's resourceVersion.
	version string
}

// Setup adds the controller. settings may be nil.
func Setup(env framework.Env, settings *builder.Profiles) (*Controller, error) {
	c := &Controller{
		env:      env,
		settings: settings,
		events:   env.Manager.GetEventRecorder("quotamark-sim"),
		lastSync: map[types.UID]syncState{},
	}
	// A namespace has its Profile's name, so its events reach the Profile even before that owns it.
	return c, env.Controller("profiles").For(profile.Kind.New()).Owns(&corev1.ResourceQuota{}).
		Watches(&corev1.Namespace{}, &handler.EnqueueRequestForObject{}).
		Complete(framework.CustomReconciler(env, profile.Kind, c.sync))
}

// SyncAll brings every Profile's objects up to date, without waiting for the watch.
func (c *Controller) SyncAll(ctx context.Context) error {
	list := profile.Kind.NewList()
	errs := c.env.Client.List(ctx, list)
	for _, object := range list.Items {
		_, err := framework.CustomReconciler(c.env, profile.Kind, c.sync)(ctx, framework.RequestFor(object.GetName()))
		errs = errors.Join(errs, err)
	}
	return errs
}

// sync creates or updates one Profile's namespace and quotas. Errors that a retry cannot fix are reported as bad input.
func (c *Controller) sync(ctx context.Context, object *unstructured.Unstructured, p *profile.Profile) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.lastSync[p.UID]
	// The watch's worker and SyncAll may each have read the Profile, and the older reading must not win.
	order, err := resourceversion.CompareResourceVersion(p.ResourceVersion, before.version)
	if err == nil && order < 0 {
		return nil
	}
	e := p.Expand(c.settings, before.lastGood)
	c.lastSync[p.UID] = syncState{lastGood: e.Platform, version: p.ResourceVersion}
	if before.version != p.ResourceVersion {
		c.warnAboutLabels(object, e)
	}
	err = c.syncNamespace(ctx, object, e.Namespace)
	if err == nil {
		err = c.syncQuotas(ctx, object, e.Quotas)
	}
	if apierrors.IsInvalid(err) || errors.Is(err, errForeignNamespace) {
		c.env.BadInput(fmt.Sprintf("Profile %s: %v", p.Name, err))
		return nil
	}
	return err
}

// warnAboutLabels reports a Profile's invalid and ignored quota labels, both as Events and to the user.
func (c *Controller) warnAboutLabels(object *unstructured.Unstructured, e profile.Expansion) {
	var invalid []string
	for _, bad := range e.BadLabels {
		invalid = append(invalid, fmt.Sprintf("Profile %s: label %s: %v; the quota keeps its last good value",
			object.GetName(), bad.Label, bad.Err))
	}
	for reason, messages := range map[string][]string{"InvalidQuotaLabel": invalid, "QuotaLabelIgnored": e.Warnings} {
		for i, message := range messages {
			// Events that differ only in their text would be merged.
			c.events.Eventf(object, nil, corev1.EventTypeWarning, reason, fmt.Sprint("ReadLabel", i+1), "%s", message)
		}
	}
	for _, message := range slices.Concat(invalid, e.Warnings) {
		c.env.BadInput(message)
	}
}

var errForeignNamespace = errors.New("its namespace was there before the run, and is left alone")

// syncNamespace creates a Profile's namespace, or gives the existing one its owner and labels.
func (c *Controller) syncNamespace(
	ctx context.Context, owner *unstructured.Unstructured, wanted *corev1.Namespace,
) error {
	wanted.OwnerReferences = framework.OwnedBy(owner)
	c.env.AddRunLabels(wanted)
	present := &corev1.Namespace{}
	if err := c.env.Client.Get(ctx, client.ObjectKeyFromObject(wanted), present); err != nil {
		return c.env.Client.Create(ctx, wanted)
	}
	// Never adopt someone else's namespace, because deleting the Profile would delete it too.
	if !c.env.BelongsToRun(present.Name, present.Labels) {
		return errForeignNamespace
	}
	hasLabels := labels.SelectorFromSet(wanted.Labels).Matches(labels.Set(present.Labels))
	if metav1.IsControlledBy(present, owner) && hasLabels {
		return nil
	}
	present.OwnerReferences = wanted.OwnerReferences
	present.Labels = labels.Merge(present.Labels, wanted.Labels)
	return c.env.Client.Update(ctx, present)
}

// syncQuotas writes the wanted quotas, and deletes Kubeflow's stock quota if the Profile owns it and no longer wants
// it.
func (c *Controller) syncQuotas(
	ctx context.Context, owner *unstructured.Unstructured, wanted []*corev1.ResourceQuota,
) error {
	for _, quota := range wanted {
		if err := c.syncQuota(ctx, owner, quota); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(wanted, func(q *corev1.ResourceQuota) bool { return q.Name == profile.StockQuota }) {
		return nil
	}
	stock := &corev1.ResourceQuota{}
	err := c.env.Client.Get(ctx, client.ObjectKey{Namespace: owner.GetName(), Name: profile.StockQuota}, stock)
	if err == nil && metav1.IsControlledBy(stock, owner) {
		err = c.env.Client.Delete(ctx, stock)
	}
	return client.IgnoreNotFound(err)
}

// syncQuota creates one ResourceQuota, or restores its owner and spec.
func (c *Controller) syncQuota(
	ctx context.Context, owner *unstructured.Unstructured, wanted *corev1.ResourceQuota,
) error {
	wanted = wanted.DeepCopy()
	wanted.OwnerReferences = framework.OwnedBy(owner)
	present := &corev1.ResourceQuota{}
	if err := c.env.Client.Get(ctx, client.ObjectKeyFromObject(wanted), present); err != nil {
		return c.env.Client.Create(ctx, wanted)
	}
	if metav1.IsControlledBy(present, owner) && equality.Semantic.DeepEqual(present.Spec, wanted.Spec) {
		return nil
	}
	// Update unconditionally: the quota controller writes the status all the time, and the Profile's spec wins anyway.
	present.ResourceVersion = ""
	present.OwnerReferences = wanted.OwnerReferences
	present.Spec = wanted.Spec
	return c.env.Client.Update(ctx, present)
}
