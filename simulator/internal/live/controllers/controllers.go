// Package controllers simulates the controllers that a real cluster has beside Kubernetes' own, such as Kueue, Capsule
// and Kubeflow's. Each is a subpackage. This package sets up those that a scenario needs, and their webhooks.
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

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/profile"
	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/blocked"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/capsule"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/clusterquota"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/gangs"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/katib"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/keda"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/kueue"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/kwokretry"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/podgc"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/podmutation"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/podruntime"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/profiles"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/proportional"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/provisioner"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotarecount"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotaretry"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/webhook"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Config is what the controllers need.
type Config struct {
	framework.Env
	// Cluster is the client configuration of the cluster under test.
	Cluster  *rest.Config
	Scenario *scenario.Scenario
	// Installed holds the kinds whose CRDs this run has installed. Any other kind is left to the cluster's real
	// controller.
	Installed []platforms.Kind
	// Embedded is set if the run has started the cluster. Only then does it register webhooks and provision volumes.
	Embedded bool
	// HollowNodes is set if any group has hollow kubelets.
	HollowNodes bool
	// StartAll also starts the controllers that the scenario does not need, for a user who will apply more objects.
	StartAll bool
	// CustomPodsKeepNodes is set if the autoscaler does not evict the pods of custom controllers.
	CustomPodsKeepNodes bool
	// Options, Peek and IsOutOfStock are as in gangs.Config.
	Options      *caoptions.Options
	Peek         func(context.Context) (*quotaguard.Verdict, error)
	IsOutOfStock func(group string) bool
}

// Set is the simulated controllers of one run. They run as long as the manager does.
type Set struct {
	// QuotaLister lists the cluster's quotas, queues and namespaces.
	QuotaLister *quotalister.Lister
	// Blocked finds the workloads that lack pods.
	Blocked *blocked.Finder
	// PodMutator adapts new pods to the simulated nodes.
	PodMutator *podmutation.Mutator
	// Kueue admits queued Jobs and pods. It is nil unless Kueue is simulated.
	Kueue *kueue.Controller
	// Gangs starts the jobs of traces. It is nil unless a trace is replayed with gangs.
	Gangs *gangs.Controller

	config        Config
	uses          usage
	clusterQuotas *clusterquota.Controller
	// capsule and profiles are nil unless those platforms are simulated.
	capsule  *capsule.Controller
	profiles *profiles.Controller
	// webhooks serves the admission webhooks. It is nil in an existing cluster.
	webhooks *webhook.Server
	// quotaWebhookRegistered is set once the API server calls the cluster quotas' webhook.
	quotaWebhookRegistered atomic.Bool
}

// Setup adds the controllers that the scenario uses to the manager.
func Setup(ctx context.Context, config Config) (*Set, error) {
	uses := usage{objects: config.Scenario.AllObjects(), everything: config.StartAll}
	s := &Set{config: config, uses: uses}
	reader, err := source.NewReader(config.Cluster)
	if err != nil {
		return nil, err
	}
	s.QuotaLister, err = quotalister.Setup(ctx, config.Env, reader)
	if err != nil {
		return nil, err
	}
	s.Blocked = blocked.NewFinder(config.Manager.GetCache())
	s.clusterQuotas = clusterquota.New(config.Env, s.QuotaLister)
	s.PodMutator = &podmutation.Mutator{QuotaLister: s.QuotaLister, RunLabels: config.RunLabels}
	for _, group := range config.Scenario.Config.Specs() {
		if group.Dedicated() && ptr.Deref(config.Scenario.TolerateOwnTenant, true) {
			s.PodMutator.Tenants = append(s.PodMutator.Tenants, group.Tenant)
		}
	}
	for _, setup := range s.setupFuncs(ctx) {
		if err := setup(); err != nil {
			return nil, err
		}
	}
	if config.Embedded {
		if err := s.addDriverClasses(ctx); err != nil {
			return nil, err
		}
	}
	return s, s.setupWebhooks(ctx)
}

// setupFuncs returns a setup function for each controller that the scenario needs.
func (s *Set) setupFuncs(ctx context.Context) (setups []func() error) {
	env := s.config.Env
	runTime := s.config.Scenario.RunTime
	add := func(needed bool, setup func() error) {
		if needed {
			setups = append(setups, setup)
		}
	}
	add(s.uses.quotas(), func() error {
		return quotaretry.Setup(env, s.QuotaLister, s.Blocked, s.config.Scenario.HasStockTimers())
	})
	add(s.uses.quotas() && s.config.Embedded && !s.config.Scenario.HasStockTimers(), func() error {
		return quotarecount.Setup(env, s.clusterQuotas.UsedIn)
	})
	add(s.uses.kind("Deployment"), func() error { return proportional.Setup(env) })
	podsEnd := runTime != nil || s.uses.mentions(workload.RunTimeAnnotation) || s.uses.mentions("activeDeadlineSeconds")
	add(podsEnd, func() error { return podruntime.Setup(ctx, env, runTime) })
	hasGangs := s.uses.mentions(workload.GangScheduledAnnotation) && len(s.config.Scenario.SampleWorkloads) > 0
	add(hasGangs, func() (err error) {
		s.Gangs, err = gangs.Setup(gangs.Config{
			Env: env, Scenario: s.config.Scenario, Quotas: s.QuotaLister, Mutator: s.PodMutator,
			Options: s.config.Options, Peek: s.config.Peek, IsOutOfStock: s.config.IsOutOfStock,
		})
		return err
	})
	add(true, func() error { return kwokretry.Setup(env) })
	add(true, func() error { return podgc.Setup(ctx, env) })
	add(s.config.Embedded && s.uses.claims(), func() error { return provisioner.Setup(env) })
	add(s.simulates(profile.Kind), func() (err error) {
		s.profiles, err = profiles.Setup(env, s.config.Scenario.Config.Profiles)
		return err
	})
	add(s.simulates(scaling.ScaledObjectKind), func() error { return keda.Setup(env) })
	add(s.simulates(katib.Experiment), func() error { return katib.Setup(env, s.PodMutator.AddTolerations) })
	add(s.simulatesAll(kueue.Kinds), func() (err error) {
		s.Kueue, err = kueue.Setup(env, s.config.Scenario.Kueue, s.PodMutator.Tenants)
		return err
	})
	add(s.simulatesAll(capsule.Kinds), func() (err error) {
		s.capsule, err = capsule.Setup(env)
		return err
	})
	for _, kind := range workload.CustomKinds() {
		add(s.simulates(kind.Kind), func() error { return workloads.Setup(env, kind, s.config.CustomPodsKeepNodes) })
	}
	for _, kind := range crds.ClusterQuotas() {
		add(s.simulates(kind), func() error { return s.clusterQuotas.Setup(kind) })
	}
	return setups
}

// simulates reports whether this run's own controller handles a kind.
func (s *Set) simulates(kind platforms.Kind) bool { return s.simulatesAll([]platforms.Kind{kind}) }

// simulatesAll reports whether this run simulates the platform that consists of the kinds: the scenario uses one of
// them, and the run has installed all of them. A cluster that already had any of them has the real platform.
func (s *Set) simulatesAll(kinds []platforms.Kind) bool {
	wasInCluster := func(kind platforms.Kind) bool {
		isKind := func(installed platforms.Kind) bool { return installed.DefinitionName() == kind.DefinitionName() }
		return !slices.ContainsFunc(s.config.Installed, isKind)
	}
	return !slices.ContainsFunc(kinds, wasInCluster) && slices.ContainsFunc(kinds, s.uses.customKind)
}

// JobKinds lists the simulated custom kinds whose objects run to completion.
func (s *Set) JobKinds() []platforms.Kind {
	kinds := []platforms.Kind{katib.Experiment}
	for _, kind := range workload.CustomKinds() {
		if kind.RunsToCompletion {
			kinds = append(kinds, kind.Kind)
		}
	}
	return slices.DeleteFunc(kinds, func(kind platforms.Kind) bool { return !s.simulates(kind) })
}

// ClusterQuotaUsage computes what the namespaces of a cluster quota use of it.
func (s *Set) ClusterQuotaUsage(ctx context.Context, quota *quotaguard.Quota) corev1.ResourceList {
	return s.clusterQuotas.Used(ctx, quota)
}

// Settle waits until Profiles and Tenants have their namespaces and quotas, and admission enforces the current quotas.
func (s *Set) Settle(ctx context.Context) error {
	// A timeout is ignored, because the errors that admission then returns are more helpful.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, s.isSettled)
	if err := s.QuotaLister.Sync(ctx); err != nil {
		return err
	}
	return s.registerQuotaWebhook(ctx)
}

// isSettled reconciles all Profiles and Tenants. It reports whether that succeeded and every ResourceQuota's status
// shows its current limits.
func (s *Set) isSettled(ctx context.Context) (bool, error) {
	expanded := s.profiles == nil || s.profiles.SyncAll(ctx) == nil
	expanded = expanded && (s.capsule == nil || s.capsule.Sync(ctx, s.config.Manager.GetAPIReader()) == nil)
	var quotas corev1.ResourceQuotaList
	listed := s.config.Manager.GetAPIReader().List(ctx, &quotas) == nil
	isBehind := func(q corev1.ResourceQuota) bool { return !equality.Semantic.DeepEqual(q.Spec.Hard, q.Status.Hard) }
	return expanded && listed && !slices.ContainsFunc(quotas.Items, isBehind), nil
}

// addDriverClasses creates the DeviceClass that each group's DRA driver would install, unless the scenario has it.
func (s *Set) addDriverClasses(ctx context.Context) error {
	for _, group := range s.config.Scenario.Config.Specs() {
		driver := group.Devices.Driver
		isItsClass := func(o *manifest.Object) bool { return o.Kind == "DeviceClass" && o.Name == driver }
		if driver == "" || slices.ContainsFunc(s.uses.objects, isItsClass) {
			continue
		}
		if err := client.IgnoreAlreadyExists(s.config.Client.Create(ctx, dra.DefaultClass(driver))); err != nil {
			return err
		}
	}
	return nil
}
