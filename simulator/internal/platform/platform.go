// Package platform plays what a real cluster has beside Kubernetes itself: the
// tenants' platforms, each with a small controller of its own.
package platform

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
	"github.com/quotamark/quotamark/simulator/internal/blocked"
	"github.com/quotamark/quotamark/simulator/internal/platform/addons"
	"github.com/quotamark/quotamark/simulator/internal/platform/clusterquota"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
	"github.com/quotamark/quotamark/simulator/internal/platform/crds"
	"github.com/quotamark/quotamark/simulator/internal/platform/directory"
	"github.com/quotamark/quotamark/simulator/internal/platform/experiments"
	"github.com/quotamark/quotamark/simulator/internal/platform/jobs"
	"github.com/quotamark/quotamark/simulator/internal/platform/nudge"
	"github.com/quotamark/quotamark/simulator/internal/platform/podprep"
	"github.com/quotamark/quotamark/simulator/internal/platform/profiles"
	"github.com/quotamark/quotamark/simulator/internal/platform/training"
	"github.com/quotamark/quotamark/simulator/internal/platform/volumes"
	"github.com/quotamark/quotamark/simulator/internal/platform/webhook"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Kinds lists every custom kind that can be played.
func Kinds() []crds.Kind {
	return slices.Concat(crds.ClusterQuotas(), slices.Collect(maps.Values(training.Kinds)),
		[]crds.Kind{clusterquota.Workspace, profiles.Kind, experiments.Experiment, experiments.Suggestion, experiments.Trial})
}

// Config is what the controllers need.
type Config struct {
	control.Env
	Cluster  *rest.Config
	Scenario *scenario.Scenario
	// Played holds the kinds that this run has defined. The cluster's own platform looks after any other.
	Played []crds.Kind
	// Embedded is set if the cluster is the run's own, so that it may have webhooks and volumes.
	Embedded bool
	// HollowNodes is set if any group has real kubelets.
	HollowNodes bool
}

// Platform is the controllers.
type Platform struct {
	Directory *directory.Directory
	Workloads *blocked.Finder
	Preparer  *podprep.Preparer

	config Config
	// syncs holds the controllers, by name.
	syncs map[string]func(context.Context) error
}

// New sets the controllers up. Start the informers next, and then call Run.
func New(ctx context.Context, config Config) (*Platform, error) {
	p := &Platform{config: config}
	reader, err := source.NewReader(config.Cluster)
	if err != nil {
		return nil, err
	}
	if p.Directory, err = directory.Start(ctx, reader); err != nil {
		return nil, err
	}
	if p.Workloads, err = blocked.NewFinder(ctx, config.Client, config.Informers); err != nil {
		return nil, err
	}
	p.Preparer = &podprep.Preparer{Directory: p.Directory, Marks: config.Marks}
	for _, group := range config.Scenario.Config.Specs() {
		if group.Dedicated() && ptr.Deref(config.Scenario.TolerateOwnTenant, true) {
			p.Preparer.Tenants = append(p.Preparer.Tenants, group.Tenant)
		}
	}
	quotas := clusterquota.New(config.Env, p.Directory)
	p.addControllers(ctx, quotas)
	if !config.Embedded {
		if slices.ContainsFunc(config.Played, isClusterQuota) && ptr.Deref(config.Scenario.ClusterQuotaAdmission, true) {
			config.Warn("nothing enforces cluster quotas at admission in this cluster, which cannot reach a webhook on this machine; the guard still holds")
		}
		return p, nil
	}

	p.syncs["volumes"] = volumes.New(config.Env).Sync
	hooks, err := webhook.Start(ctx, config.Client)
	if err != nil {
		return nil, err
	}
	if ptr.Deref(config.Scenario.ClusterQuotaAdmission, true) {
		p.syncs[admission] = p.admitOnceNeeded(hooks, quotas)
	}
	if len(p.Preparer.Tenants) == 0 && !config.HollowNodes {
		return p, nil
	}
	return p, hooks.Mutate(ctx, "pods", p.Preparer.Review, "pods")
}

const admission = "admission"

// admitOnceNeeded registers the webhook when the first cluster quota appears. Until then it would only slow every pod down.
func (p *Platform) admitOnceNeeded(hooks *webhook.Server, quotas *clusterquota.Controller) func(context.Context) error {
	var registered atomic.Bool
	return func(ctx context.Context) error {
		if registered.Load() || !slices.ContainsFunc(p.Directory.Latest().Quotas, func(q quotaguard.Quota) bool { return q.Selects != nil }) {
			return nil
		}
		err := control.Benign(hooks.Validate(ctx, "cluster-quotas", quotas.Review, quotas.Resources()...))
		registered.Store(err == nil)
		return err
	}
}

func (p *Platform) addControllers(ctx context.Context, quotas *clusterquota.Controller) {
	env, file := p.config.Env, p.config.Scenario
	p.syncs = map[string]func(context.Context) error{
		"jobs":   jobs.New(env, file.RunTime).Sync,
		"addons": addons.New(env).Sync,
		"nudge":  (&nudge.Nudger{Env: env, Directory: p.Directory, Workloads: p.Workloads}).Sync,
	}
	for _, kind := range p.config.Played {
		switch name := kind.DefinitionName(); {
		case name == profiles.Kind.DefinitionName():
			events := record.NewBroadcaster(record.WithContext(ctx))
			events.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: env.Client.CoreV1().Events("")})
			p.syncs[name] = profiles.New(env, file.Config.Profiles, events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "quotamark-sim"})).Sync
		case name == experiments.Experiment.DefinitionName():
			p.syncs[name] = experiments.New(env, p.Preparer.Tolerate).Sync
		case training.Kinds[kind.Name].Name != "":
			operator := training.New(env)
			p.syncs[name] = func(ctx context.Context) error { return operator.Sync(ctx, kind) }
		case isClusterQuota(kind):
			p.syncs[name] = func(ctx context.Context) error { return quotas.Sync(ctx, kind) }
		}
	}
}

func isClusterQuota(kind crds.Kind) bool {
	return slices.ContainsFunc(crds.ClusterQuotas(), func(k crds.Kind) bool { return k.DefinitionName() == kind.DefinitionName() })
}

// Run starts the controllers, which work until ctx ends.
func (p *Platform) Run(ctx context.Context) {
	for name, sync := range p.syncs {
		go control.Run(ctx, name, sync)
	}
}

// Settle waits until Profiles are expanded, and admission goes by the quotas as they now are.
func (p *Platform) Settle(ctx context.Context) error {
	// If the wait runs out, admission's own errors say more than this one would.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		sync := p.syncs[profiles.Kind.DefinitionName()]
		expanded := sync == nil || sync(ctx) == nil
		quotas, err := p.config.Client.CoreV1().ResourceQuotas("").List(ctx, metav1.ListOptions{})
		return expanded && err == nil && !slices.ContainsFunc(quotas.Items, func(q corev1.ResourceQuota) bool {
			return !equality.Semantic.DeepEqual(q.Spec.Hard, q.Status.Hard)
		}), nil
	})
	if err := p.Directory.Sync(ctx); err != nil || p.syncs[admission] == nil {
		return err
	}
	return p.syncs[admission](ctx)
}
