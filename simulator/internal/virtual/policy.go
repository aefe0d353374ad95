package virtual

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// policy is the stored objects, as admission, placement and the guard want them.
type policy struct {
	// version goes up with each change. What was worked out for an earlier one is void.
	version    int
	namespaces map[string]*namespace
	// limits has every namespace, quota, queue and storage object.
	limits   quotaguard.Snapshot
	defaults *admission.Chain
	kueue    *kueue.Admission
	accounts []*account
	// hasGangScheduler is set if there is a queue or a gang of Volcano or KAI.
	hasGangScheduler bool
	// audited holds the namespaces and ResourceQuotas that the auditor knows.
	audited map[klog.ObjectRef]metav1.Object
}

func newPolicy() policy { return policy{namespaces: map[string]*namespace{}} }

// namespace outlives a change of the policy, which sets all but its counts of pods.
type namespace struct {
	*corev1.Namespace
	family   *family
	accounts []*account
	// tenants holds those whose nodes its pods are given a toleration for.
	tenants []nodegroup.Tenant

	// tallies counts its bound pods, and finished those that have succeeded and still exist.
	tallies  []*tally
	finished int
}

// refreshPolicy starts afresh from the stored objects, and gives all that waits another try.
func (c *Cluster) refreshPolicy() {
	c.version++
	all := make([]metav1.Object, 0, len(c.stored))
	for _, key := range slices.SortedFunc(maps.Keys(c.stored), objectKey.compare) {
		all = append(all, c.stored[key])
	}
	namespaces, derived := c.expandPlatforms(all)
	all = append(all, derived...)

	reading := source.Assemble(all)
	reading.Namespaces = namespaces
	c.limits = quotaguard.Snapshot{
		Claims:         platforms.OfType[*corev1.PersistentVolumeClaim](all),
		Volumes:        platforms.OfType[*corev1.PersistentVolume](all),
		StorageClasses: platforms.OfType[*storagev1.StorageClass](all),
	}
	reading.Fill(&c.limits)
	c.hasGangScheduler = c.limits.Queues.HasGangs() ||
		slices.ContainsFunc(c.limits.Queues.All(), (*queues.Queue).IsGangSchedulerQueue)
	c.defaults = admission.NewChain(all)
	c.defaults.ExtendedResourceToleration = c.Scenario.Config.ExtendedResourceToleration
	c.kueue = kueue.NewAdmission(kueue.Collect(all), c.limits.Queues, namespaces, dra.Objects{})

	for _, object := range namespaces {
		ns := cmp.Or(c.namespaces[object.Name], &namespace{})
		ns.Namespace, ns.accounts, ns.tenants = object, nil, nil
		c.namespaces[object.Name] = ns
		c.tolerate(ns, nodegroup.Tenant{Namespace: ns.Name})
	}
	c.openAccounts()
	c.findFamilies()
	c.showAuditorCore(namespaces, platforms.OfType[*corev1.ResourceQuota](all))
	c.reconsiderAll()
}

// expandPlatforms returns the namespaces, and the ResourceQuotas that Kubeflow and Capsule would write.
func (c *Cluster) expandPlatforms(all []metav1.Object) (namespaces []*corev1.Namespace, derived []metav1.Object) {
	byName := map[string]*corev1.Namespace{}
	add := func(given *corev1.Namespace) {
		ns := cmp.Or(byName[given.Name], given.DeepCopy())
		ns.Labels = labels.Merge(ns.Labels, labels.Merge(given.Labels, labels.Set{corev1.LabelMetadataName: ns.Name}))
		byName[ns.Name] = ns
	}
	for _, ns := range platforms.OfType[*corev1.Namespace](all) {
		add(ns)
	}
	for _, p := range platforms.OfType[*profile.Profile](all) {
		expansion := p.Expand(c.Scenario.Config.Profiles, nil)
		add(expansion.Namespace)
		c.warn(expansion.Warnings...)
		for _, bad := range expansion.BadLabels {
			c.warn(fmt.Sprintf("Profile %s: metadata.labels[%s] is ignored: %v", p.Name, bad.Label, bad.Err))
		}
		for _, quota := range expansion.Quotas {
			derived = append(derived, quota)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		namespaces = append(namespaces, byName[name])
	}

	tenants := capsule.Collect(all)
	fixed, problems := tenants.Fixed(namespaces)
	for _, quota := range fixed {
		derived = append(derived, quota)
	}
	for _, err := range problems {
		c.warn(err.Error())
	}
	return namespaces, derived
}

func (c *Cluster) tolerate(ns *namespace, tenant nodegroup.Tenant) {
	if c.isTolerated(tenant) {
		ns.tenants = append(ns.tenants, tenant)
	}
}

func (c *Cluster) isTolerated(tenant nodegroup.Tenant) bool {
	return c.tenants.Has(tenant) && ptr.Deref(c.Scenario.TolerateOwnTenant, true)
}

func (c *Cluster) showAuditorCore(namespaces []*corev1.Namespace, quotas []*corev1.ResourceQuota) {
	gone := c.audited
	c.audited = map[klog.ObjectRef]metav1.Object{}
	show := func(object metav1.Object) {
		c.auditor.Observe(object, false)
		c.audited[klog.KObj(object)] = object
		delete(gone, klog.KObj(object))
	}
	for _, ns := range namespaces {
		show(ns)
	}
	for _, quota := range quotas {
		show(quota)
	}
	for _, object := range gone {
		c.auditor.Observe(object, true)
	}
}

func (c *Cluster) reconsiderAll() {
	for _, w := range c.allOwners() {
		for _, set := range w.sets {
			c.refile(set)
		}
	}
	for class := range c.pending {
		c.untried.add(class)
		c.doubt(class)
	}
	c.touchAll()
	c.sampleSoon()
	c.unsettled = true
}
