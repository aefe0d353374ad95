// Package platform plays what a real cluster has beside Kubernetes itself: the
// tenants' platforms, each with a small controller of its own.
package platform

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/quotaguard/source"
	"github.com/quotamark/quotamark/simulator/internal/blocked"
	"github.com/quotamark/quotamark/simulator/internal/platform/crds"
	"github.com/quotamark/quotamark/simulator/internal/platform/directory"
	"github.com/quotamark/quotamark/simulator/internal/platform/nudge"
	"github.com/quotamark/quotamark/simulator/internal/platform/podprep"
	"github.com/quotamark/quotamark/simulator/internal/platform/webhook"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Config is what the controllers need.
type Config struct {
	Cluster *rest.Config
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Informers must be started after Start.
	Informers informers.SharedInformerFactory
	Scenario  *scenario.Scenario
}

// Platform is the running controllers.
type Platform struct {
	Directory *directory.Directory
	Workloads *blocked.Finder

	config Config
}

// Start installs the platforms' kinds, and runs their controllers until ctx ends.
func Start(ctx context.Context, config Config) (*Platform, error) {
	p := &Platform{config: config}
	if _, err := crds.Install(ctx, config.Cluster, crds.ClusterQuotas()...); err != nil {
		return nil, err
	}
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
	go (&nudge.Nudger{Client: config.Dynamic, Directory: p.Directory, Workloads: p.Workloads}).Run(ctx)

	preparer := &podprep.Preparer{Directory: p.Directory}
	for _, group := range config.Scenario.Config.Specs() {
		if group.Dedicated() && ptr.Deref(config.Scenario.TolerateOwnTenant, true) {
			preparer.Tenants = append(preparer.Tenants, group.Tenant)
		}
	}
	hooks, err := webhook.Start(ctx, config.Client)
	if err != nil {
		return nil, err
	}
	return p, hooks.Mutate(ctx, "pods", preparer.Review, "pods")
}

// Settle waits until admission goes by the quotas as they now are.
func (p *Platform) Settle(ctx context.Context) error {
	// If the wait runs out, admission's own errors say more than this one would.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		quotas, err := p.config.Client.CoreV1().ResourceQuotas("").List(ctx, metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(quotas.Items, func(q corev1.ResourceQuota) bool {
			return !equality.Semantic.DeepEqual(q.Spec.Hard, q.Status.Hard)
		}), nil
	})
	return p.Directory.Sync(ctx)
}
