// Package quota simulates quota admission in the virtual engine: it keeps what pods use of each ResourceQuota and
// cluster quota, and says whether one more pod may be created.
package quota

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

const countPods corev1.ResourceName = "count/pods"

// Tracker keeps each quota's usage up to date with the state's pods.
type Tracker struct {
	state *state.State
	// enforceClusterQuotas is false if the webhook of KubeSphere's and OpenShift's quotas is down.
	enforceClusterQuotas bool
	// finishedPods counts the pods that have succeeded and still exist.
	finishedPods map[*state.Namespace]int

	// The rest is for the present policy.
	accounts map[*quotaguard.Quota]*account
	charges  state.ClassCache[classCharges]
	// changed holds the accounts whose usage has changed since the last TakeChanges.
	changed worklist.Set[*account]
}

// account is a quota, with what its pods use of it.
type account struct {
	quota *quotaguard.Quota
	// keys are those that apply to pods. hard and used are indexed like them.
	keys       []corev1.ResourceName
	hard, used []resource.Quantity
	isEnforced bool
	// newNamespaces holds the namespaces that it covers, until TakeChanges has returned them.
	newNamespaces []string
}

// classCharges is what each pod of a class takes of the quotas that cover it.
type classCharges struct {
	charges []charge
	// invalid is set if the pod is refused whatever is used, as when it lacks a request that a quota requires.
	invalid error
}

type charge struct {
	*account
	// amounts is indexed like the account's keys.
	amounts []resource.Quantity
}

// exceeds reports whether an enforced quota has no room for the charge under its i-th key.
func (c charge) exceeds(i int) bool {
	return c.isEnforced && admission.Exceeds(c.hard[i], c.amounts[i], c.used[i])
}

// valuesOf returns the quantity of each of the account's keys in a list.
func (a *account) valuesOf(list corev1.ResourceList) []resource.Quantity {
	values := make([]resource.Quantity, len(a.keys))
	for i, key := range a.keys {
		values[i] = list[key]
	}
	return values
}

// NewTracker returns a Tracker that follows the state's changes.
func NewTracker(s *state.State, enforceClusterQuotas bool) *Tracker {
	t := &Tracker{state: s, enforceClusterQuotas: enforceClusterQuotas, finishedPods: map[*state.Namespace]int{}}
	s.Events.PolicyChanged.Subscribe(t.recount)
	s.Events.PodCreated.Subscribe(func(p *state.Pod) { t.addPod(p.Class, (*resource.Quantity).Add) })
	s.Events.PodDeleted.Subscribe(func(p state.PodDeletion) { t.addPod(p.Class, (*resource.Quantity).Sub) })
	return t
}

// recount opens an account for each quota of a change, and charges it the pods that exist.
func (t *Tracker) recount(change state.PolicyChange) {
	t.charges = state.ClassCache[classCharges]{}
	if change.IsWhole() {
		t.accounts = make(map[*quotaguard.Quota]*account, len(change.Quotas))
	}
	for _, q := range change.Replaced {
		delete(t.accounts, q)
	}
	for _, a := range t.changed.Take() {
		if t.accounts[a.quota] != nil {
			t.changed.Add(a)
		}
	}
	for i := range change.Quotas {
		q := &change.Quotas[i]
		hasOwnWebhook := q.Selects != nil && q.Object.GroupVersionKind().Group != capsule.Group
		a := &account{
			quota:      q,
			keys:       admission.PodQuota.Keys(q.Spec),
			isEnforced: !hasOwnWebhook || t.enforceClusterQuotas,
		}
		a.hard, a.used = a.valuesOf(q.Spec.Hard), a.valuesOf(nil)
		t.accounts[q] = a
		t.changed.Add(a)
	}
	for _, object := range change.Namespaces {
		ns := t.state.Namespace(object.Name)
		for _, q := range ns.Quotas {
			t.accounts[q].newNamespaces = append(t.accounts[q].newNamespaces, ns.Name)
		}
		t.chargeFinishedPods(ns, t.finishedPods[ns])
	}
	if !change.IsWhole() && change.Namespace.PodCount == 0 {
		return
	}
	for _, p := range t.state.Pods() {
		if change.Affects(p.Class.Namespace) {
			t.addPod(p.Class, (*resource.Quantity).Add)
		}
	}
}

func (t *Tracker) chargesOf(class *state.PodClass) classCharges {
	return t.charges.Get(class, t.computeCharges)
}

func (t *Tracker) computeCharges(class *state.PodClass) (result classCharges) {
	result.invalid = class.Invalid
	for _, q := range class.Namespace.Quotas {
		a := t.accounts[q]
		if a == nil || !admission.PodQuota.Covers(q.Spec, class.Pod) {
			continue
		}
		usage := admission.QuotaUsage(admission.PodQuota, q, class.Pod)
		result.charges = append(result.charges, charge{a, a.valuesOf(usage)})
		if a.isEnforced && result.invalid == nil {
			result.invalid = admission.PodQuota.CheckComplete(q, class.Pod)
		}
	}
	return result
}

// addPod applies one pod of a class to its quotas' usage, with Quantity's Add or Sub.
func (t *Tracker) addPod(class *state.PodClass, apply func(*resource.Quantity, resource.Quantity)) {
	for _, c := range t.chargesOf(class).charges {
		for i, amount := range c.amounts {
			apply(&c.used[i], amount)
		}
		t.changed.Add(c.account)
	}
}

// AddFinishedPods counts pods that have succeeded and still exist or, with a negative count, that have been deleted.
// Only the key count/pods charges them.
func (t *Tracker) AddFinishedPods(ns *state.Namespace, count int) {
	t.finishedPods[ns] += count
	t.chargeFinishedPods(ns, count)
}

func (t *Tracker) chargeFinishedPods(ns *state.Namespace, count int) {
	for _, q := range ns.Quotas {
		a := t.accounts[q]
		hasScopes := len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil
		if a == nil || hasScopes {
			continue
		}
		if i := slices.Index(a.keys, countPods); i >= 0 {
			a.used[i].Add(*resource.NewQuantity(int64(count), resource.DecimalSI))
			t.changed.Add(a)
		}
	}
}

// Pods is a number of pods of one class.
type Pods struct {
	Class *state.PodClass
	Count int
}

// chargesOfAll returns what some pods of one namespace take of their quotas together.
func (t *Tracker) chargesOfAll(all []Pods) (sum classCharges) {
	if len(all) == 1 && all[0].Count == 1 {
		return t.chargesOf(all[0].Class)
	}
	for _, pods := range all {
		each := t.chargesOf(pods.Class)
		sum.invalid = cmp.Or(sum.invalid, each.invalid)
		for _, c := range each.charges {
			i := slices.IndexFunc(sum.charges, func(other charge) bool { return other.account == c.account })
			if i < 0 {
				i = len(sum.charges)
				sum.charges = append(sum.charges, charge{c.account, c.valuesOf(nil)})
			}
			for key, amount := range c.amounts {
				amount = amount.DeepCopy()
				amount.Mul(int64(pods.Count))
				sum.charges[i].amounts[key].Add(amount)
			}
		}
	}
	return sum
}

// Check returns why the API server would refuse one more pod of a class, or nil if it would create it.
func (t *Tracker) Check(class *state.PodClass) error { return t.CheckAll([]Pods{{class, 1}}) }

// CheckAll returns why the API server would refuse any of some pods of one namespace, or nil if it would create all.
func (t *Tracker) CheckAll(pods []Pods) error {
	all := t.chargesOfAll(pods)
	if all.invalid != nil {
		return all.invalid
	}
	for _, c := range all.charges {
		for i, key := range c.keys {
			if c.exceeds(i) {
				used := c.used[i].DeepCopy()
				return &admission.QuotaExceededError{Quota: c.quota, Key: key, Requested: c.amounts[i], Used: used}
			}
		}
	}
	return nil
}

// Shortage is an amount of one key of a quota that is not free. Pods with an equal Shortage are all refused for as
// long as one of them is.
type Shortage struct {
	Quota  *quotaguard.Quota
	Key    corev1.ResourceName
	Amount float64
}

// Shortages returns every key that has no room for all of some pods of one namespace.
func (t *Tracker) Shortages(pods []Pods) (shortages []Shortage) {
	for _, c := range t.chargesOfAll(pods).charges {
		for i, key := range c.keys {
			if c.exceeds(i) {
				shortages = append(shortages, Shortage{c.quota, key, c.amounts[i].AsApproximateFloat64()})
			}
		}
	}
	return shortages
}

// TakeChanges returns the usage of each quota that has changed since the last call. A quota's namespaces are
// included only the first time.
func (t *Tracker) TakeChanges() (changes []recorder.QuotaUse) {
	for _, a := range t.changed.Take() {
		use := recorder.QuotaUse{Quota: a.quota, Namespaces: a.newNamespaces}
		for i, key := range a.keys {
			use.Used = append(use.Used, recorder.KeyUse{Key: key, Used: a.used[i].DeepCopy()})
		}
		changes = append(changes, use)
		a.newNamespaces = nil
	}
	return changes
}
