package live

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// StartSampling records a sample every second, until ctx ends or TakeLastSample is called.
func (c *Cluster) StartSampling(ctx context.Context) {
	ctx, c.stopSampling = context.WithCancel(ctx)
	c.sampling.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := c.sample(ctx, false); err != nil && ctx.Err() == nil {
				klog.FromContext(ctx).Error(err, "Cannot sample the cluster")
			}
		}, time.Second)
	})
}

// TakeLastSample lets the scheduler and the auditor catch up, stops the periodic sampling and records the final sample.
func (c *Cluster) TakeLastSample(ctx context.Context) error {
	// The report should say why the newest pods wait. A timeout is not an error: a pod may name another scheduler.
	_ = wait.PollUntilContextTimeout(ctx, pollPeriod, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		verdict, err := c.peek(ctx)
		isUntried := func(w quotaguard.Wait) bool { return w.Reason == quotaguard.NotYetTried }
		return err == nil && !slices.ContainsFunc(verdict.Waiting(), isUntried), err
	})
	c.auditor.Settle()
	c.stopSampling()
	c.sampling.Wait()
	return c.sample(ctx, true)
}

// sample records the cluster's current state: the guard's verdict, the usage of each quota, the queues, and the pods
// that admission has rejected.
func (c *Cluster) sample(ctx context.Context, isLast bool) error {
	verdict, err := c.peek(ctx)
	if err != nil {
		return err
	}
	sample := recorder.SampleOf(verdict)
	sample.Last = isLast
	listing := c.controllers.QuotaLister.Latest()
	used := c.quotaUsage(ctx)
	for i := range listing.Quotas {
		quota := &listing.Quotas[i]
		status := used[quota.Object.UID]
		if quota.Object.GroupVersionKind().Group == capsule.Group {
			status = c.controllers.ClusterQuotaUsage(ctx, quota)
		}
		sample.Quotas = append(sample.Quotas, recorder.QuotaUse{
			Quota: quota, Namespaces: listing.NamespacesOf(quota), Used: recorder.KeyUsesOf(status),
		})
	}
	sample.Queues = listing.Queues
	sample.Queued = slices.Concat(c.controllers.Kueue.Waiting(), c.controllers.Gangs.Waiting(), c.waitingForKueue(ctx))
	// Drop the sample if ctx has ended, because the reads above may then be incomplete.
	sample.Rejected, err = c.rejectedPods(ctx)
	if err != nil || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	c.record(sample)
	return nil
}

// quotaUsage returns the usage in each quota's status, by the quota's UID. It ignores errors, because the next sample
// tries again.
func (c *Cluster) quotaUsage(ctx context.Context) map[types.UID]corev1.ResourceList {
	usage := map[types.UID]corev1.ResourceList{}
	var quotas corev1.ResourceQuotaList
	_ = c.manager.GetCache().List(ctx, &quotas, client.UnsafeDisableDeepCopy)
	for i := range quotas.Items {
		usage[quotas.Items[i].UID] = quotas.Items[i].Status.Used
	}
	type status struct{ Total corev1.ResourceQuotaStatus }
	for _, kind := range crds.ClusterQuotas() {
		isOfKind := func(q quotaguard.Quota) bool { return kind.Is(q.Object.GroupVersionKind()) }
		if !slices.ContainsFunc(c.controllers.QuotaLister.Latest().Quotas, isOfKind) {
			continue
		}
		list, err := c.dynamic.Resource(kind.Resource()).List(ctx, metav1.ListOptions{})
		if err != nil {
			continue
		}
		for i := range list.Items {
			if quota, err := framework.As[framework.WithStatus[status]](&list.Items[i]); err == nil {
				usage[list.Items[i].GetUID()] = quota.Status.Total.Used
			}
		}
	}
	return usage
}

// rejectedPods lists the pods that do not exist because admission has rejected them: those that workloads lack, and
// bare pods that a step applied.
func (c *Cluster) rejectedPods(ctx context.Context) (waiting []report.Waiting, _ error) {
	add := func(namespace, name string, job types.UID, count int, message string) {
		waiting = append(waiting, report.Waiting{
			Namespace: namespace, Pod: name, Job: job, Count: count,
			Reason: quotaguard.RejectedAtAdmission, Detail: workload.RefusalCause(message),
		})
	}
	blocked, err := c.controllers.Blocked.List(ctx, metav1.NamespaceAll)
	for _, w := range blocked {
		name := w.Kind + " " + w.Object.GetName()
		var job types.UID
		if w.Kind == "Job" {
			name, job = workloads.Describe(w.Object)
		}
		if w.Refusal != "" {
			add(w.Object.GetNamespace(), name, job, w.Missing, w.Refusal)
		}
	}
	for _, refusal := range c.applier.Refusals() {
		if refusal.Kind == "Pod" {
			add(refusal.Namespace, refusal.Name, "", 1, refusal.Message)
		}
	}
	return waiting, err
}
