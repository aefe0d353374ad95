// Package controllers plays what a real cluster has beside Kubernetes itself: the
// tenants' platforms, each with a small controller of its own.
package controllers

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/blocked"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/capsule"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/clusterquota"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/katib"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/kueue"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/podgc"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/podmutation"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/podruntime"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/profiles"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/proportional"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/provisioner"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotaretry"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/webhook"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Config is what the controllers need.
type Config struct {
	framework.Env
	Cluster  *rest.Config
	Scenario *scenario.Scenario
	// Played holds the kinds that this run has defined. The cluster's own platform looks after any other.
	Played []platforms.Kind
	// Embedded is set if the cluster is the run's own, so that it may have webhooks and volumes.
	Embedded bool
	// HollowNodes is set if any group has real kubelets.
	HollowNodes bool
	// Everything starts the controllers that the scenario has no use for, for a user who will apply more.
	Everything bool
}

// Platform is the controllers. They run with the manager.
type Platform struct {
	Directory *quotalister.Directory
	Workloads *blocked.Finder
	Preparer  *podmutation.Preparer
	// Queues is nil unless Kueue is played.
	Queues *kueue.Controller

	config Config
	uses   usage
	quotas *clusterquota.Controller
	// profiles and tenants are nil unless they run, and hooks unless the cluster is the run's own.
	tenants  *capsule.Controller
	profiles *profiles.Controller
	hooks    *webhook.Server
	// admitting is set once the cluster quotas' webhook is registered.
	admitting atomic.Bool
}

// Setup adds the controllers that the scenario uses to the manager.
func Setup(ctx context.Context, config Config) (*Platform, error) {
	p := &Platform{config: config, uses: usage{config.Scenario.AllObjects(), config.Everything}}
	reader, err := source.NewReader(config.Cluster)
	if err != nil {
		return nil, err
	}
	if p.Directory, err = quotalister.Setup(ctx, config.Env, reader); err != nil {
		return nil, err
	}
	p.Workloads = blocked.NewFinder(config.Manager.GetCache())
	p.quotas = clusterquota.New(config.Env, p.Directory)
	p.Preparer = &podmutation.Preparer{Directory: p.Directory, Marks: config.Marks}
	for _, group := range config.Scenario.Config.Specs() {
		if group.Dedicated() && ptr.Deref(config.Scenario.TolerateOwnTenant, true) {
			p.Preparer.Tenants = append(p.Preparer.Tenants, group.Tenant)
		}
	}
	for _, setup := range p.controllers(ctx) {
		if err := setup(); err != nil {
			return nil, err
		}
	}
	if config.Embedded {
		if err := p.addDriverClasses(ctx); err != nil {
			return nil, err
		}
	}
	return p, p.setupWebhooks(ctx)
}

// controllers returns a setup function for each controller that is needed.
func (p *Platform) controllers(ctx context.Context) (setups []func() error) {
	env, runTime := p.config.Env, p.config.Scenario.RunTime
	add := func(needed bool, setup func() error) {
		if needed {
			setups = append(setups, setup)
		}
	}
	add(p.uses.quotas(), func() error { return quotaretry.Setup(env, p.Directory, p.Workloads) })
	add(p.uses.kind("Deployment"), func() error { return proportional.Setup(env) })
	add(runTime != nil || p.uses.mentions(workload.RunTimeAnnotation), func() error {
		return podruntime.Setup(ctx, env, runTime)
	})
	add(true, func() error { return podgc.Setup(ctx, env) })
	add(p.config.Embedded && p.uses.claims(), func() error { return provisioner.Setup(env) })
	add(p.plays(profile.Kind), func() (err error) {
		p.profiles, err = profiles.Setup(env, p.config.Scenario.Config.Profiles)
		return err
	})
	add(p.plays(katib.Experiment), func() error { return katib.Setup(env, p.Preparer.Tolerate) })
	add(p.playsAll(kueue.Kinds), func() (err error) {
		p.Queues, err = kueue.Setup(env, p.Preparer.Tenants)
		return err
	})
	add(p.playsAll(capsule.Kinds), func() (err error) {
		p.tenants, err = capsule.Setup(env)
		return err
	})
	for _, kind := range workload.Custom() {
		add(p.plays(kind.Kind), func() error { return workloads.Setup(env, kind) })
	}
	for _, kind := range crds.ClusterQuotas() {
		add(p.plays(kind), func() error { return p.quotas.Setup(kind) })
	}
	return setups
}

func (p *Platform) plays(kind platforms.Kind) bool { return p.playsAll([]platforms.Kind{kind}) }

// playsAll is for a platform of several kinds. If the cluster has any of them, it has that platform too.
func (p *Platform) playsAll(kinds []platforms.Kind) bool {
	isClustersOwn := func(kind platforms.Kind) bool {
		isKind := func(played platforms.Kind) bool { return played.DefinitionName() == kind.DefinitionName() }
		return !slices.ContainsFunc(p.config.Played, isKind)
	}
	return !slices.ContainsFunc(kinds, isClustersOwn) && slices.ContainsFunc(kinds, p.uses.customKind)
}

// JobKinds lists the custom kinds that are played, and whose objects end.
func (p *Platform) JobKinds() []platforms.Kind {
	kinds := []platforms.Kind{katib.Experiment}
	for _, kind := range workload.Custom() {
		if kind.Ends {
			kinds = append(kinds, kind.Kind)
		}
	}
	return slices.DeleteFunc(kinds, func(kind platforms.Kind) bool { return !p.plays(kind) })
}

// UsedOf is what a cluster quota's namespaces use of it.
func (p *Platform) UsedOf(ctx context.Context, quota *quotaguard.Quota) corev1.ResourceList {
	return p.quotas.Used(ctx, quota)
}

func (p *Platform) admitsClusterQuotas() bool {
	return ptr.Deref(p.config.Scenario.ClusterQuotaAdmission, true) &&
		(p.tenants != nil || slices.ContainsFunc(crds.ClusterQuotas(), p.plays))
}

func (p *Platform) setupWebhooks(ctx context.Context) (err error) {
	if !p.config.Embedded {
		if p.admitsClusterQuotas() {
			p.config.Warn("nothing enforces cluster quotas at admission in this cluster, " +
				"which cannot reach a webhook on this machine; the guard still holds")
		}
		if p.Queues != nil {
			p.config.Warn("no webhook holds jobs back for their queue in this cluster, " +
				"so only those with suspend: true wait for it")
		}
		return nil
	}
	if p.hooks, err = webhook.Setup(ctx, p.config.Manager); err != nil {
		return err
	}
	if len(p.Preparer.Tenants) > 0 || p.config.HollowNodes {
		if err := p.hooks.Mutate(ctx, "pods", p.Preparer, "pods"); err != nil {
			return err
		}
	}
	if p.Queues != nil {
		if err := p.hooks.Mutate(ctx, "queues", p.Queues, kueue.Resources...); err != nil {
			return err
		}
	}
	if !p.admitsClusterQuotas() {
		return nil
	}
	anyChange := p.Directory.Changes(func(_, _ *quotalister.Listing) []reconcile.Request {
		return []reconcile.Request{framework.Key("cluster-quotas")}
	})
	register := func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, p.registerAdmission(ctx)
	}
	return p.config.Controller("admission").WatchesRawSource(anyChange).Complete(reconcile.Func(register))
}

// registerAdmission waits for the first cluster quota. Until then the webhook would only slow every pod down.
func (p *Platform) registerAdmission(ctx context.Context) error {
	isClusterQuota := func(q quotaguard.Quota) bool { return q.Selects != nil }
	if p.hooks == nil || p.admitting.Load() || !p.admitsClusterQuotas() ||
		!slices.ContainsFunc(p.Directory.Latest().Quotas, isClusterQuota) {
		return nil
	}
	err := client.IgnoreAlreadyExists(p.hooks.Validate(ctx, "cluster-quotas", p.quotas, p.quotas.Resources()...))
	p.admitting.Store(err == nil)
	return err
}

// Settle waits until Profiles and Tenants are expanded, and admission goes by the quotas as they now are.
func (p *Platform) Settle(ctx context.Context) error {
	// If the wait runs out, admission's own errors say more than this one would.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, p.isSettled)
	if err := p.Directory.Sync(ctx); err != nil {
		return err
	}
	return p.registerAdmission(ctx)
}

func (p *Platform) isSettled(ctx context.Context) (bool, error) {
	expanded := p.profiles == nil || p.profiles.SyncAll(ctx) == nil
	expanded = expanded && (p.tenants == nil || p.tenants.Sync(ctx, p.config.Manager.GetAPIReader()) == nil)
	var quotas corev1.ResourceQuotaList
	listed := p.config.Manager.GetAPIReader().List(ctx, &quotas) == nil
	isBehind := func(q corev1.ResourceQuota) bool { return !equality.Semantic.DeepEqual(q.Spec.Hard, q.Status.Hard) }
	return expanded && listed && !slices.ContainsFunc(quotas.Items, isBehind), nil
}
