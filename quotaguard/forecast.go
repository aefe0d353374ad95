package quotaguard

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// forecast plays out where pending pods will go, across all groups at once.
type forecast struct {
	*demand
	// present holds the nodes that exist or are ordered, the stuck ones last.
	present *shelf
	added   []*shelf
	// spent is what the added nodes cost, since groups can share a budget.
	spent   map[*quota]amounts
	fitting map[*kind][]*site
	// stopped remembers the wait of a group that can add no more.
	stopped map[*site]Wait
}

func newForecast(d *demand) *forecast {
	f := &forecast{demand: d, present: d.newShelf(nil), spent: map[*quota]amounts{}, fitting: map[*kind][]*site{}, stopped: map[*site]Wait{}}
	f.present.add(d.fresh...)
	for _, s := range d.sites {
		f.present.add(s.settled...)
		f.added = append(f.added, d.newShelf(s))
	}
	for _, s := range d.sites {
		f.present.add(s.stuck...)
	}
	return f
}

func (f *forecast) wait(pod *candidate) Wait {
	if pod.Proposed && pod.over != nil {
		return Wait{Reason: RejectedAtAdmission, Detail: Limit{Footprint: *pod.over}.String(), Limit: pod.over}
	}
	if pod.claim != "" {
		return Wait{Reason: FitsNoGroup, Detail: pod.claim}
	}
	if i := f.present.place(pod.kind); i >= 0 {
		return f.waitOn(f.present.hosts[i], i < len(f.fresh), pod)
	}
	sites, known := f.fitting[pod.kind]
	if !known {
		sites = slices.DeleteFunc(slices.Clone(f.sites), func(s *site) bool { return !pod.kind.fits(s) })
		f.fitting[pod.kind] = sites
	}
	if len(sites) == 0 {
		return Wait{Reason: FitsNoGroup, Detail: f.whyNoFit(pod)}
	}
	var best Wait
	for _, s := range sites {
		wait := f.grow(s, pod)
		if wait.Reason == NodeOnItsWay {
			return wait
		}
		if best.Reason == "" || (wait.Reason == QuotaCeiling && best.Reason != QuotaCeiling) {
			best = wait
		}
	}
	return best
}

func (f *forecast) waitOn(h *host, isFresh bool, pod *candidate) Wait {
	switch {
	case h.failure != "":
		return Wait{Reason: StuckStarting, Detail: fmt.Sprintf("a node of group %s does not start: %s", h.site.Name, h.failure)}
	case pod.Proposed && h.node != h.site.template:
		return Wait{}
	case isFresh:
		return Wait{Reason: NodeOnItsWay, Detail: "a new node of group " + h.site.Name + " has room for it"}
	}
	return Wait{Reason: FitsNoGroup, Detail: "a node of group " + h.site.Name + " has room, yet the scheduler has not put it there, so another would not help"}
}

// grow puts a pod on a node that the group may still add, or says what stops it.
func (f *forecast) grow(s *site, pod *candidate) Wait {
	switch {
	case !s.growsFor(pod.Pod):
		return Wait{Reason: FitsNoGroup, Detail: "group " + s.Name + " grows only for the pods of " + s.Tenant.Name()}
	case s.byDemand && pod.over != nil:
		return Wait{Reason: OverQuota, Detail: Limit{Footprint: *pod.over}.String(), Limit: pod.over}
	}
	added := f.added[s.index]
	if added.place(pod.kind) < 0 {
		if _, stopped := f.stopped[s]; !stopped {
			f.addNode(s)
		}
		if added.place(pod.kind) < 0 {
			return f.stopped[s]
		}
	}
	return Wait{Reason: NodeOnItsWay, Detail: "group " + s.Name + " may add a node for it"}
}

func (f *forecast) addNode(s *site) {
	stop := func(reason Reason, limit Limit) {
		wait := Wait{Reason: reason, Detail: "group " + s.Name + " is held by " + limit.String()}
		if limit.Quota != nil {
			wait.Limit = &limit.Footprint
		}
		f.stopped[s] = wait
	}
	if s.ceiling.nodes == 0 {
		stop(QuotaCeiling, s.ceiling.limit)
		return
	}
	for _, b := range s.budgets() {
		if spent := f.spent[b.quota][b.resource]; !f.Unguarded && s.nodesIn(b.free()-spent, b.cost) == 0 {
			footprint := b.quota.footprint(b.resource)
			footprint.Used.Add(quantityOf(b.resource, spent))
			stop(QuotaCeiling, Limit{Footprint: footprint})
			return
		}
	}
	if s.size+len(f.added[s.index].hosts) >= s.MaxSize {
		stop(AtMaxSize, s.maxSizeLimit())
		return
	}
	f.added[s.index].add(s.empty)
	for _, q := range s.owners {
		if f.spent[q] == nil {
			f.spent[q] = amounts{}
		}
		f.spent[q].add(s.cost(), 1)
	}
}

// whyNoFit describes the group that comes closest.
func (f *forecast) whyNoFit(pod *candidate) string {
	why, closeness := "there is no group", -1
	for _, s := range f.sites {
		text, score := "its node selector or affinity does not match group "+s.Name, 0
		if pod.kind.selects(s.template) {
			text, score = pod.kind.whatItLacks(s, f.resources)
		}
		if s.tenant.Has(pod.Namespace) {
			score += 2
		}
		if score > closeness {
			why, closeness = text, score
		}
	}
	return why
}

func (k *kind) whatItLacks(s *site, resources []corev1.ResourceName) (text string, closeness int) {
	for i, name := range resources {
		if k.need[i] > 0 && k.need[i] > s.empty.free[i] {
			need, free := quantityOf(name, k.need[i]), quantityOf(name, max(s.empty.free[i], 0))
			return fmt.Sprintf("it needs %s %s, and a new node of group %s has %s free", need.String(), name, s.Name, free.String()), 3
		}
	}
	taint, _ := k.untolerated(s.template)
	return fmt.Sprintf("it does not tolerate the taint %s of group %s", taint.ToString(), s.Name), 2
}
