// Package auditor checks, independently of the guard, that every node had a grant and that every grant kept to the
// ceilings, the budgets and the demand rule. It watches the API server, or the virtual engine reports each change to
// it. It does its own arithmetic and shares no code with quotaguard, so that one bug cannot hide in both.
//
// Watches lag, so a grant is judged by the most favourable quotas and pods of the scan interval before it. In this
// package, "surely" means true at every moment at which the guard may have read the cluster, and "may" means true at
// one of them. Earlier grants always count in full.
package auditor

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/nodegroup"
)

// Lag is how late a watch event may be and still count for a grant.
const Lag = time.Second

// judgeInterval is how often an auditor that watches a cluster runs the checks that are due.
const judgeInterval = 100 * time.Millisecond

// The values of Violation.Rule.
const (
	ruleCeiling   = "ceiling"
	ruleBudget    = "budget"
	ruleDemand    = "demand"
	ruleUngranted = "ungranted"
)

// Config is what an Auditor needs.
type Config struct {
	// Cluster reaches the cluster that has the nodes, pods and quotas. The ledger is in its Namespace.
	Cluster   *rest.Config
	Namespace string
	// Host reaches the cluster that has the hollow nodes' controllers, in HostNamespace. It may be nil.
	Host          *rest.Config
	HostNamespace string
	// Groups are the node groups at the start. Reconfigure replaces them.
	Groups []*nodegroup.Spec
	// ScanInterval is the autoscaler's, and so how old the guard's view of the cluster may be at a grant.
	ScanInterval time.Duration
	// Clock timestamps what the auditor sees, and decides when a check is due. It defaults to the real clock.
	Clock clock.PassiveClock
	// Exact turns off the allowance for Lag and ScanInterval. An engine sets it if it reports each change at the
	// moment that it happens.
	Exact bool
	// TemporaryTaints holds the prefixes that the autoscaler's flags name as startup or status taints.
	TemporaryTaints []string
	// AllowedSchedulers, if not empty, names the only schedulers whose pods the autoscaler sees.
	AllowedSchedulers []string
	// KueueConfiguration is the JSON of Kueue's Configuration, for its excluded and transformed resources, or nil.
	KueueConfiguration []byte
	// OnViolation, if set, is called for each violation as it is found. It must not call the Auditor.
	OnViolation func(Violation)
	// OnSkippedCheck, if set, is called with a message when a check had to be skipped.
	OnSkippedCheck func(string)
}

// Violation is a grant that broke a rule, or a node that had no grant of its size.
type Violation struct {
	Time time.Time
	// Rule is ceiling, budget, demand or ungranted.
	Rule                         string
	Group, Node, Quota, Resource string
	Message                      string
}

// Auditor records the history of a cluster, and checks grants and nodes against it. It is safe for concurrent use. Its
// unexported methods expect the caller to hold mu, except for watch.
type Auditor struct {
	config Config
	// kueueRules is nil if queues are charged the requests as they are.
	kueueRules *kueueRules

	mu sync.Mutex
	// configurations holds every set of groups that has been configured, oldest first.
	configurations []configuration
	history
	// pendingChecks holds the checks that wait for late events, oldest first.
	pendingChecks []check
	// adopted names the controllers whose nodes need no grant.
	adopted    sets.Set[string]
	violations []Violation
	// lag is Lag, or zero if Config.Exact is set.
	lag time.Duration
	// latest is the last time that now returned, and lastPruned is when old history was last dropped.
	latest, lastPruned time.Time

	// cachedRules is the rules of the last grant, if no object in a timeline had lately changed.
	cachedRules *rules
	// shapes holds the shape of each template that ObserveReplica has been given.
	shapes map[*corev1.Pod]*podShape
	// templates caches the results of templateOf.
	templates map[*nodegroup.Spec]*template
}

// configuration is the groups that a provider has had since some time.
type configuration struct {
	since  time.Time
	groups map[string]*nodegroup.Spec
}

// check is a check that is put off until due, so that late watch events can arrive first.
type check struct {
	due time.Time
	run func() *Violation
}

// Start returns an Auditor that watches the cluster until ctx ends. It returns after the first list of each kind.
func Start(ctx context.Context, config Config) (*Auditor, error) {
	a := New(config)
	if err := a.watch(ctx); err != nil {
		return nil, fmt.Errorf("auditor: %w", err)
	}
	go wait.UntilWithContext(ctx, func(context.Context) { a.Judge(a.config.Clock.Now()) }, judgeInterval)
	return a, nil
}

// New returns an Auditor that watches nothing. The caller must report every change through Observe, Granted and
// Removed, and call Judge.
func New(config Config) *Auditor {
	if config.Clock == nil {
		config.Clock = clock.RealClock{}
	}
	a := &Auditor{config: config, history: newHistory(), adopted: sets.New[string](), lag: Lag}
	a.kueueRules = kueueRulesIn(config.KueueConfiguration)
	if config.Exact {
		a.lag = 0
		a.config.ScanInterval = 0
	}
	a.Reconfigure(config.Groups)
	return a
}

// now returns a strictly increasing timestamp, so that simultaneous events keep their order. The caller must hold
// a.mu.
func (a *Auditor) now() time.Time {
	a.latest = a.latest.Add(time.Nanosecond)
	if now := a.config.Clock.Now(); now.After(a.latest) {
		a.latest = now
	}
	return a.latest
}

// Reconfigure sets new groups. Call it after one provider has stopped and before the next starts.
func (a *Auditor) Reconfigure(groups []*nodegroup.Spec) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := configuration{a.now(), map[string]*nodegroup.Spec{}}
	for _, group := range groups {
		next.groups[group.Name] = group
	}
	a.configurations = append(a.configurations, next)
	a.templates = map[*nodegroup.Spec]*template{}
	// The provider cancels the unregistered nodes of a group that has changed, so they no longer count.
	for name, n := range a.nodes {
		if n.registered.IsZero() && !reflect.DeepEqual(n.spec, next.groups[n.spec.Name]) {
			a.cancel(name, next.since)
		}
	}
}

// groupAt returns a group as it was configured at a time, or nil if there was no such group then.
func (a *Auditor) groupAt(name string, at time.Time) *nodegroup.Spec {
	current := a.configurations[0]
	for _, c := range a.configurations[1:] {
		if c.since.Before(at) {
			current = c
		}
	}
	return current.groups[name]
}

// Adopt exempts the nodes of a controller that the user created from needing a grant.
func (a *Auditor) Adopt(controller string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.adopted.Insert(controller)
}

// Settle waits until everything that has happened so far is judged, and returns all violations. It sleeps in real
// time, so it suits only an auditor whose clock advances by itself.
func (a *Auditor) Settle() []Violation {
	// A grant that has just been made may not have arrived yet.
	time.Sleep(Lag / 10)
	a.mu.Lock()
	var last time.Time
	for _, c := range a.pendingChecks {
		if c.due.After(last) {
			last = c.due
		}
	}
	a.mu.Unlock()
	time.Sleep(last.Sub(a.config.Clock.Now()))
	a.Judge(a.config.Clock.Now())
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.violations)
}

// Judge runs the checks that are due at the given time, and reports their violations to OnViolation.
func (a *Auditor) Judge(now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.judge(now)
}

// judge runs the checks that are due, and prunes the history from time to time.
func (a *Auditor) judge(now time.Time) {
	a.pendingChecks = slices.DeleteFunc(a.pendingChecks, func(c check) bool {
		if c.due.After(now) {
			return false
		}
		if violation := c.run(); violation != nil {
			a.violations = append(a.violations, *violation)
			if a.config.OnViolation != nil {
				a.config.OnViolation(*violation)
			}
		}
		return true
	})
	if now.Sub(a.lastPruned) > maxBasisAge {
		a.lastPruned = now
		a.prune(now.Add(-a.config.ScanInterval - 2*maxBasisAge))
	}
}

// judgeGrant checks a grant against the ceilings, the budgets and demand, and returns the first violation or nil.
func (a *Auditor) judgeGrant(g *grant) *Violation {
	e := a.evidenceFor(g)
	violation := a.checkCeiling(g, g.spec, e)
	if violation == nil {
		violation = a.checkBudgets(g, g.spec, e)
	}
	if violation == nil {
		violation = a.checkDemand(g, g.spec, e)
	}
	if violation != nil {
		violation.Time, violation.Group = g.Time, g.Group
	}
	return violation
}

// judgeNode checks that a node had a grant, and that the size it registered with is no larger than granted.
func (a *Auditor) judgeNode(name string, n *node, size amounts) *Violation {
	violation := &Violation{Time: n.registered, Rule: ruleUngranted, Group: n.spec.Name, Node: name}
	if !n.granted.IsZero() {
		granted := a.templateOf(n.spec).size
		if !n.spec.Dedicated() || size.within(granted) {
			return nil
		}
		for _, resource := range slices.Sorted(maps.Keys(n.spec.Resources)) {
			if size[resource] > granted[resource] {
				violation.Message = fmt.Sprintf("node %s joined group %s with %s %s, but was granted with %s",
					name, n.spec.Name, quantityOf(resource, size[resource]), resource,
					quantityOf(resource, granted[resource]))
				return violation
			}
		}
		return nil
	}
	// An adopted controller's Node has the controller's name, or its pod's, which adds a suffix.
	if a.adopted.Has(name) || a.adopted.Has(name[:max(strings.LastIndex(name, "-"), 0)]) {
		return nil
	}
	// A grant can be added to the ledger and removed again while the watch is down.
	if !a.ledgerGap.IsZero() && n.registered.Sub(a.ledgerGap) < time.Minute {
		if a.config.OnSkippedCheck != nil {
			a.config.OnSkippedCheck(fmt.Sprintf("the audit is incomplete: node %s joined just after the ledger "+
				"could not be watched, and its grant was not seen", name))
		}
		return nil
	}
	violation.Message = fmt.Sprintf("node %s joined group %s with no grant", name, n.spec.Name)
	return violation
}
