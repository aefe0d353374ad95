package plan

import (
	"context"
	"maps"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/internal/plan/tenant"
)

// Namespace returns a tenant's own view of a live cluster: its quotas, and why its workloads wait. It has no groups,
// since it needs only the namespace's view role.
func Namespace(ctx context.Context, cluster *rest.Config, name string) (*Plan, error) {
	ns, err := tenant.Read(ctx, cluster, name)
	if err != nil {
		return nil, err
	}
	p := &Plan{Namespace: name, Groups: []Group{}, Warnings: []string{}, Waiting: ns.Waiting(), Limits: []Limit{}}
	for _, quota := range ns.Quotas.Items {
		for _, key := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			hard, used := quota.Spec.Hard[key], quota.Status.Used[key]
			p.Limits = append(p.Limits, Limit{Kind: "ResourceQuota", Max: hard.String(), Quota: Quota{
				Namespace: name, Name: quota.Name, Resource: string(key), Limit: hard.String(), Used: used.String(),
			}})
		}
	}
	return p, nil
}
