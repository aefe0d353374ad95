// Package auditor checks the guard's promise from outside. It watches the API server, or is told of
// each change by the virtual engine. It does its own arithmetic, and shares no code with quotaguard.
//
// Watches lag, so a grant is judged by the most favourable quotas and pods of the
// scan interval before it. Earlier grants always count in full.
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

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/nodegroup"
)

// Lag is how late a watch event may be and still count for a grant.
const Lag = time.Second

// Config is what an Auditor needs.
type Config struct {
	// Cluster has the nodes, pods and quotas, and in Namespace the ledger.
	Cluster   *rest.Config
	Namespace string
	// Host has the hollow nodes' controllers, in HostNamespace. It may be nil.
	Host          *rest.Config
	HostNamespace string
	Groups        []*nodegroup.Spec
	ScanInterval  time.Duration
	// Clock is the real one if it is nil.
	Clock clock.PassiveClock
	// Exact is for an engine that tells of each change as it happens. No grant then gets the benefit of a lag.
	Exact bool
	// TemporaryTaints holds the prefixes that the autoscaler's flags name as startup or status taints.
	TemporaryTaints []string
	// AllowedSchedulers, if not empty, names the only schedulers whose pods the autoscaler sees.
	AllowedSchedulers []string
	// OnViolation, if set, is called for each violation as it is found. It must not call the Auditor.
	OnViolation func(Violation)
	// OnDoubt, if set, is called with what could not be checked.
	OnDoubt func(string)
}

// Violation is a broken promise.
type Violation struct {
	Time time.Time
	// Rule is ceiling, demand or ungranted.
	Rule                         string
	Group, Node, Quota, Resource string
	Message                      string
}

// Auditor holds the history of a cluster.
type Auditor struct {
	config Config

	mu sync.Mutex
	// configurations is in order of time.
	configurations []configuration
	history
	// undecided holds the checks that wait for late events, oldest first.
	undecided  []check
	adopted    sets.Set[string]
	violations []Violation
	lag        time.Duration
	// latest is the last time that now has given, and forgot when old history was last dropped.
	latest, forgot time.Time

	// steady holds the limits as they have been since steadySince.
	steady      []*limit
	steadySince time.Time
	templates   map[*nodegroup.Spec]*template
}

// configuration is the groups that a provider has had since some time.
type configuration struct {
	since  time.Time
	groups map[string]*nodegroup.Spec
}

type check struct {
	due time.Time
	run func() *Violation
}

// Start returns once the auditor has seen the cluster as it is. It watches until ctx ends.
func Start(ctx context.Context, config Config) (*Auditor, error) {
	a := New(config)
	if err := a.watch(ctx); err != nil {
		return nil, fmt.Errorf("auditor: %w", err)
	}
	go wait.UntilWithContext(ctx, func(context.Context) { a.Judge(time.Now()) }, 100*time.Millisecond)
	return a, nil
}

// New returns an Auditor that watches nothing. Its caller must tell it of every change, and call Judge.
func New(config Config) *Auditor {
	if config.Clock == nil {
		config.Clock = clock.RealClock{}
	}
	a := &Auditor{config: config, history: newHistory(), adopted: sets.New[string]()}
	if a.lag = Lag; config.Exact {
		a.lag, a.config.ScanInterval = 0, 0
	}
	a.Reconfigure(config.Groups)
	return a
}

// now needs the lock. It never gives a time twice, so that what happens at one instant keeps its order.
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
	a.configurations, a.templates = append(a.configurations, next), map[*nodegroup.Spec]*template{}
	// The provider cancels the unregistered nodes of a group that has changed, so they no longer count.
	for name, n := range a.nodes {
		if n.registered.IsZero() && !reflect.DeepEqual(n.spec, next.groups[n.spec.Name]) {
			a.cancel(name, next.since)
		}
	}
}

// groupAt returns nil for a group that was not configured at that time.
func (a *Auditor) groupAt(name string, at time.Time) *nodegroup.Spec {
	current := a.configurations[0]
	for _, c := range a.configurations[1:] {
		if c.since.Before(at) {
			current = c
		}
	}
	return current.groups[name]
}

// Adopt excuses the nodes of a controller that the user made, which need no grant.
func (a *Auditor) Adopt(controller string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.adopted.Insert(controller)
}

// Settle waits until everything that has happened so far is judged, and returns
// all violations.
func (a *Auditor) Settle() []Violation {
	// A grant that has just been made may not have arrived yet.
	time.Sleep(Lag / 10)
	a.mu.Lock()
	var last time.Time
	for _, c := range a.undecided {
		if c.due.After(last) {
			last = c.due
		}
	}
	a.mu.Unlock()
	time.Sleep(time.Until(last))
	a.Judge(time.Now())
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.violations)
}

// Judge runs the checks whose time has come by the given one.
func (a *Auditor) Judge(now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.judge(now)
}

func (a *Auditor) judge(now time.Time) {
	a.undecided = slices.DeleteFunc(a.undecided, func(c check) bool {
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
	if now.Sub(a.forgot) > maxBasisAge {
		a.forgot = now
		a.forget(now.Add(-a.config.ScanInterval - 2*maxBasisAge))
	}
}

func (a *Auditor) judgeGrant(g *grant) *Violation {
	e := a.evidenceFor(g)
	violation := a.checkCeiling(g, g.spec, e)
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
	violation := &Violation{Time: n.registered, Rule: "ungranted", Group: n.spec.Name, Node: name}
	if !n.granted.IsZero() {
		granted := a.templateOf(n.spec).size
		for _, resource := range slices.Sorted(maps.Keys(n.spec.Resources)) {
			if n.spec.Dedicated() && size[resource] > granted[resource] {
				violation.Message = fmt.Sprintf("node %s joined group %s with %s %s, but was granted with %s",
					name, n.spec.Name, quantityOf(resource, size[resource]), resource,
					quantityOf(resource, granted[resource]))
				return violation
			}
		}
		return nil
	}
	if a.adopted.Has(name) || a.adopted.Has(name[:max(strings.LastIndex(name, "-"), 0)]) {
		return nil
	}
	// A grant can be added to the ledger and removed again while the watch is down.
	if !a.ledgerGap.IsZero() && n.registered.Sub(a.ledgerGap) < time.Minute {
		if a.config.OnDoubt != nil {
			a.config.OnDoubt(fmt.Sprintf("the audit is incomplete: node %s joined just after the ledger "+
				"could not be watched, and its grant was not seen", name))
		}
		return nil
	}
	violation.Message = fmt.Sprintf("node %s joined group %s with no grant", name, n.spec.Name)
	return violation
}
