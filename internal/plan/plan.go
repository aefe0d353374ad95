// Package plan shows how far each group can grow and what stops it, for a live
// cluster or for files.
package plan

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/offline"
	"github.com/quotamark/quotamark/internal/proxy"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// Plan is the output of the plan command. Users rely on its JSON, so keep that compatible.
type Plan struct {
	// Namespace is set in a tenant's own view, which has no groups.
	Namespace string  `json:"namespace,omitempty"`
	Groups    []Group `json:"groups"`
	// Limits has each limit on pods of each quota, queue and cohort.
	Limits []Limit `json:"limits"`
	// MaxCostPerHour bounds what an hour can cost, however many pods come.
	MaxCostPerHour float64  `json:"maxCostPerHour,omitempty"`
	Warnings       []string `json:"warnings"`
	// Budgets has each limit of each budget.
	Budgets []Quota `json:"budgets,omitempty"`
	// IsObserving is set if the mode is observe, so that the headroom is not enforced.
	IsObserving bool `json:"observing,omitempty"`
	// Waiting says why each pod that is not running waits.
	Waiting []display.Waiting `json:"waiting"`
	// Skipped counts the objects of each kind that the plan does not read.
	Skipped map[string]int `json:"skipped,omitempty"`
	// Unplayed counts, by name, what could change the plan and is not simulated.
	Unplayed map[string]int `json:"unplayed,omitempty"`
	// BadInput repeats the warnings that are about a mistake in the input.
	BadInput []string `json:"badInput,omitempty"`
}

// Group is how far one group can grow.
type Group struct {
	Name      string          `json:"name"`
	Tenant    string          `json:"tenant,omitempty"`
	Size      int             `json:"size"`
	Headroom  int             `json:"headroom"`
	MinSize   int             `json:"minSize"`
	MaxSize   int             `json:"maxSize"`
	LimitedBy string          `json:"limitedBy"`
	Rule      quotaguard.Rule `json:"rule"`
	// Share is set if the group publishes less than its headroom, since the autoscaler balances it with others.
	Share *int `json:"share,omitempty"`
	// Quota is set if a quota, a queue or a budget is what limits the group.
	Quota    *Quota              `json:"quota,omitempty"`
	Stranded corev1.ResourceList `json:"stranded,omitempty"`
}

// Quota is one limit, and how much of it is taken.
type Quota struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Resource  string `json:"resource"`
	Limit     string `json:"limit"`
	Used      string `json:"used"`
}

// Limit is one limit of a quota, a queue or a cohort. A queue's Limit is its nominal quota.
type Limit struct {
	Kind string `json:"kind"`
	Quota
	Flavor string `json:"flavor,omitempty"`
	// Max is the most that it can reach: for a queue, with all that it may borrow.
	Max string `json:"max"`

	isQueue bool
}

// Live plans for the cluster that the configuration names. It writes nothing there.
func Live(ctx context.Context, config *builder.Config) (*Plan, error) {
	read := readSimulated
	if config.Upstream != nil {
		read = readUpstream
	}
	reading, err := read(ctx, config)
	if err != nil {
		return nil, err
	}
	p := newPlan(config, reading.Verdict)
	p.addBadInput(reading.Unmatched...)
	return p, nil
}

func readSimulated(ctx context.Context, config *builder.Config) (gate.Reading, error) {
	provider, err := builder.Start(ctx, config, builder.Options{Passive: true})
	if err != nil {
		return gate.Reading{}, err
	}
	defer func() { _ = provider.Cleanup() }()
	return provider.Peek(ctx)
}

// readUpstream reads the groups of the server at upstream.address, without refreshing it.
func readUpstream(ctx context.Context, config *builder.Config) (gate.Reading, error) {
	p, err := proxy.Start(ctx, config, builder.Options{Passive: true})
	if err != nil {
		return gate.Reading{}, err
	}
	defer p.Stop()
	return p.Guard.Inspect(ctx)
}

// Files plans for the cluster that manifests or a dump describe.
func Files(config *builder.Config, reader manifest.Reader, paths []string) (*Plan, error) {
	cluster, err := offline.Load(config, reader, paths, time.Now())
	if err != nil {
		return nil, err
	}
	p := newPlan(config, quotaguard.Evaluate(&cluster.Snapshot))
	p.addBadInput(cluster.BadInput...)
	p.Warnings = append(p.Warnings, cluster.Notes...)
	p.Warnings = append(p.Warnings, cluster.Unplayed.Warnings...)
	p.Waiting = append(p.Waiting, cluster.NotCreated...)
	p.Skipped = cluster.Skipped
	p.Unplayed = cluster.Unplayed.Counts
	return p, nil
}

// addBadInput adds warnings that --strict fails for.
func (p *Plan) addBadInput(warnings ...string) {
	p.Warnings = append(p.Warnings, warnings...)
	p.BadInput = append(p.BadInput, warnings...)
}

// newPlan lays a verdict out for output.
func newPlan(config *builder.Config, verdict *quotaguard.Verdict) *Plan {
	specs := verdict.Specs()
	// The lists are never nil, so that the JSON has [] and not null.
	p := &Plan{Groups: []Group{}, Limits: []Limit{}, Warnings: []string{}, Waiting: []display.Waiting{}}
	p.addBadInput(config.Warnings()...)
	for _, finding := range verdict.Findings() {
		if finding.Cause == quotaguard.ClusterState {
			p.Warnings = append(p.Warnings, finding.Text)
		} else {
			p.addBadInput(finding.Text)
		}
	}
	for _, wait := range verdict.Waiting() {
		p.Waiting = append(p.Waiting, display.Waiting{
			Namespace: wait.Pod.Namespace, Pod: wait.Pod.Name, Count: 1, Reason: wait.Reason, Detail: wait.Detail,
		})
	}
	for i, v := range verdict.Groups {
		group := Group{
			Name:      v.Name,
			Tenant:    specs[i].Tenant.Name(),
			Size:      v.Size,
			Headroom:  v.Headroom,
			MinSize:   specs[i].MinSize,
			MaxSize:   specs[i].MaxSize,
			LimitedBy: v.Limit.String(),
			Rule:      v.Limit.Rule,
			Stranded:  v.Stranded,
		}
		if v.Share < v.Headroom {
			group.Share = &v.Share
		}
		if v.Limit.Quota != nil {
			group.Quota = new(newQuota(v.Limit.Footprint))
		}
		p.Groups = append(p.Groups, group)
	}
	for _, budget := range verdict.Budgets() {
		p.Budgets = append(p.Budgets, newQuota(budget))
	}
	for _, s := range verdict.Standings() {
		kind := s.Quota.QueueKind()
		l := Limit{Quota: newQuota(s.Footprint), Flavor: s.Flavor, Max: s.Hard.String(), isQueue: kind != ""}
		l.Kind = cmp.Or(kind, s.Quota.Object.GroupVersionKind().GroupKind().String())
		l.Limit = s.Nominal.String()
		p.Limits = append(p.Limits, l)
	}
	p.MaxCostPerHour = maxCostPerHour(verdict, !config.Unguarded && !config.Enforcement().Observe)
	p.IsObserving = config.Enforcement().Observe
	return p
}

func newQuota(f quotaguard.Footprint) Quota {
	return Quota{
		Namespace: f.Quota.Object.Namespace,
		Name:      f.Quota.Object.Name,
		Resource:  string(f.Key),
		Limit:     f.Format(f.Hard),
		Used:      f.Format(f.Used),
	}
}
