package controllers

import (
	"context"
	"slices"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/kueue"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/webhook"
)

// setupWebhooks starts the webhook server and registers the webhooks that are needed. An existing cluster cannot reach
// this machine, so there it only warns about what is not enforced.
func (s *Set) setupWebhooks(ctx context.Context) (err error) {
	if !s.config.Embedded {
		if s.admitsClusterQuotas() {
			s.config.Warn("nothing enforces cluster quotas at admission in this cluster, " +
				"which cannot reach a webhook on this machine; the guard still holds")
		}
		if s.Kueue != nil {
			s.config.Warn("no webhook holds jobs back for their queue in this cluster, " +
				"so only those with suspend: true wait for it")
		}
		return nil
	}
	s.webhooks, err = webhook.Setup(ctx, s.config.Manager)
	if err != nil {
		return err
	}
	if len(s.PodMutator.Tenants) > 0 || s.config.HollowNodes {
		if err := s.webhooks.Mutate(ctx, "pods", s.PodMutator, "pods"); err != nil {
			return err
		}
	}
	if s.Kueue != nil {
		if err := s.webhooks.Mutate(ctx, "queues", s.Kueue, kueue.Resources...); err != nil {
			return err
		}
	}
	if !s.admitsClusterQuotas() {
		return nil
	}
	anyChange := s.QuotaLister.Changes(func(_, _ *quotalister.Listing) []reconcile.Request {
		return []reconcile.Request{framework.RequestFor("cluster-quotas")}
	})
	register := func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, s.registerQuotaWebhook(ctx)
	}
	return s.config.Controller("admission").WatchesRawSource(anyChange).Complete(reconcile.Func(register))
}

// admitsClusterQuotas reports whether the simulator should enforce cluster quotas at admission: it simulates a platform
// that has them, and the scenario has not turned that off.
func (s *Set) admitsClusterQuotas() bool {
	return ptr.Deref(s.config.Scenario.ClusterQuotaAdmission, true) &&
		(s.capsule != nil || slices.ContainsFunc(crds.ClusterQuotas(), s.simulates))
}

// registerQuotaWebhook registers the validating webhook of the cluster quotas, once. It does nothing until the first
// cluster quota exists, because the webhook would only slow down every pod.
func (s *Set) registerQuotaWebhook(ctx context.Context) error {
	isClusterQuota := func(q quotaguard.Quota) bool { return q.Selects != nil }
	if s.webhooks == nil || s.quotaWebhookRegistered.Load() || !s.admitsClusterQuotas() ||
		!slices.ContainsFunc(s.QuotaLister.Latest().Quotas, isClusterQuota) {
		return nil
	}
	err := s.webhooks.Validate(ctx, "cluster-quotas", s.clusterQuotas, s.clusterQuotas.Resources()...)
	err = client.IgnoreAlreadyExists(err)
	s.quotaWebhookRegistered.Store(err == nil)
	return err
}
