// Package profiles plays Kubeflow's Profile controller: it keeps each Profile's
// namespace and quotas as the Profile says.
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
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/profile"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
	"github.com/quotamark/quotamark/simulator/internal/platform/crds"
)

// Kind is the Profile.
var Kind = crds.Kind{Group: "kubeflow.org", Name: "Profile", Plural: "profiles", Versions: []string{"v1", "v1beta1"}}

// Controller is safe for concurrent use.
type Controller struct {
	env        control.Env
	settings   *builder.Profiles
	events     record.EventRecorder
	namespaces corelisters.NamespaceLister
	quotas     corelisters.ResourceQuotaLister

	mu sync.Mutex
	// memory is not read back from the quota, which anyone may have edited or deleted.
	memory map[types.UID]memory
}

type memory struct {
	lastGood corev1.ResourceList
	version  string
}

// New returns a Controller. settings may be nil.
func New(env control.Env, settings *builder.Profiles, events record.EventRecorder) *Controller {
	core := env.Informers.Core().V1()
	return &Controller{
		env: env, settings: settings, events: events, namespaces: core.Namespaces().Lister(), quotas: core.ResourceQuotas().Lister(),
		memory: map[types.UID]memory{},
	}
}

// Sync brings every Profile's objects up to date.
func (c *Controller) Sync(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return control.Each(ctx, c.env, Kind.Resource(), func(object *unstructured.Unstructured, p *profile.Profile) error {
		before := c.memory[p.UID]
		e := p.Expand(c.settings, before.lastGood)
		if c.memory[p.UID] = (memory{e.Platform, p.ResourceVersion}); before.version != p.ResourceVersion {
			c.complain(object, e)
		}
		err := c.syncNamespace(ctx, object, e.Namespace)
		if err == nil {
			err = c.syncQuotas(ctx, object, e.Quotas)
		}
		if apierrors.IsInvalid(err) || errors.Is(err, errTaken) {
			c.env.Warn(fmt.Sprintf("Profile %s: %v", p.Name, err))
			return nil
		}
		return err
	})
}

func (c *Controller) complain(object *unstructured.Unstructured, e profile.Expansion) {
	for _, bad := range e.BadLabels {
		message := fmt.Sprintf("Profile %s: label %s: %v; the quota keeps its last good value", object.GetName(), bad.Label, bad.Err)
		c.events.Event(object, corev1.EventTypeWarning, "InvalidQuotaLabel", message)
		c.env.Warn(message)
	}
	for _, warning := range e.Warnings {
		c.events.Event(object, corev1.EventTypeWarning, "QuotaLabelIgnored", warning)
		c.env.Warn(warning)
	}
}

var errTaken = errors.New("its namespace was there before the run, and is left alone")

func (c *Controller) syncNamespace(ctx context.Context, owner *unstructured.Unstructured, wanted *corev1.Namespace) error {
	wanted.OwnerReferences = control.OwnedBy(owner)
	c.env.Mark(&wanted.ObjectMeta)
	client := c.env.Client.CoreV1().Namespaces()
	present, err := c.namespaces.Get(wanted.Name)
	if err != nil {
		if _, err = client.Create(ctx, wanted, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return err
		}
		if present, err = client.Get(ctx, wanted.Name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	// Deleting the Profile would take the namespace with it.
	if !c.env.Mine(present.Name, present.Labels) {
		return errTaken
	}
	if metav1.IsControlledBy(present, owner) && labels.SelectorFromSet(wanted.Labels).Matches(labels.Set(present.Labels)) {
		return nil
	}
	present = present.DeepCopy()
	present.OwnerReferences, present.Labels = wanted.OwnerReferences, labels.Merge(present.Labels, wanted.Labels)
	_, err = client.Update(ctx, present, metav1.UpdateOptions{})
	return err
}

func (c *Controller) syncQuotas(ctx context.Context, owner *unstructured.Unstructured, wanted []*corev1.ResourceQuota) error {
	client, cached := c.env.Client.CoreV1().ResourceQuotas(owner.GetName()), c.quotas.ResourceQuotas(owner.GetName())
	for _, quota := range wanted {
		quota.OwnerReferences = control.OwnedBy(owner)
		present, err := cached.Get(quota.Name)
		if err != nil {
			_, err = client.Create(ctx, quota, metav1.CreateOptions{})
		} else if !metav1.IsControlledBy(present, owner) || !equality.Semantic.DeepEqual(present.Spec, quota.Spec) {
			present = present.DeepCopy()
			// The quota controller writes the status all the time, and the Profile's spec wins anyway.
			present.ResourceVersion, present.OwnerReferences, present.Spec = "", quota.OwnerReferences, quota.Spec
			_, err = client.Update(ctx, present, metav1.UpdateOptions{})
		}
		if control.Benign(err) != nil {
			return err
		}
	}
	stock, err := cached.Get(profile.StockQuota)
	if err == nil && metav1.IsControlledBy(stock, owner) && !slices.ContainsFunc(wanted, func(q *corev1.ResourceQuota) bool { return q.Name == stock.Name }) {
		return client.Delete(ctx, stock.Name, metav1.DeleteOptions{})
	}
	return nil
}
