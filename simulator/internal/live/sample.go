package live

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/live/process/hollowhost"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// watchObjects feeds the recorder with Nodes, pods and their claims.
func (c *Cluster) watchObjects(ctx context.Context) error {
	cached := c.manager.GetCache()
	var claimsErr error
	if slices.ContainsFunc(c.Scenario.Config.Specs(), func(g *nodegroup.Spec) bool { return g.Devices.Count > 0 }) {
		claimsErr = onChange(ctx, cached, &resourceapi.ResourceClaim{}, func(o *resourceapi.ResourceClaim, gone bool) {
			c.record(recorder.ClaimChanged{Claim: o, Gone: gone})
		})
	}
	return errors.Join(
		claimsErr,
		onChange(ctx, cached, &corev1.Node{}, func(node *corev1.Node, gone bool) {
			c.record(recorder.NodeChanged{Node: node, Gone: gone})
		}),
		onChange(ctx, cached, &corev1.Pod{}, func(pod *corev1.Pod, gone bool) {
			foreign := hollowhost.IsHollow(pod) || !c.mine(pod.Namespace, pod.Labels)
			c.record(recorder.PodChanged{Pod: pod, Gone: gone, Foreign: foreign})
		}),
	)
}

func onChange[T client.Object](
	ctx context.Context, cached ctrlcache.Cache, kind T, changed func(object T, gone bool),
) error {
	informer, err := cached.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { changed(object.(T), false) },
		UpdateFunc: func(_, object any) { changed(object.(T), false) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			changed(object.(T), true)
		},
	})
	return err
}

// StartSampling samples every second, until ctx ends or TakeLastSample is called.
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

// TakeLastSample first lets the scheduler and the auditor catch up.
func (c *Cluster) TakeLastSample(ctx context.Context) error {
	// The report should say why the newest pods wait. A timeout is not an error: a pod may name another scheduler.
	_ = wait.PollUntilContextTimeout(ctx, pollPeriod, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		reading, err := c.Provider().Peek(ctx)
		isUntried := func(w quotaguard.Wait) bool { return w.Reason == quotaguard.NotYetTried }
		return err == nil && !slices.ContainsFunc(reading.Waiting(), isUntried), err
	})
	c.auditor.Settle()
	c.stopSampling()
	c.sampling.Wait()
	return c.sample(ctx, true)
}

func (c *Cluster) sample(ctx context.Context, isLast bool) error {
	reading, err := c.Provider().Peek(ctx)
	if err != nil {
		return err
	}
	sample := recorder.SampleOf(reading.Verdict)
	sample.Last = isLast
	listing, used := c.platform.Directory.Latest(), c.quotaUsage(ctx)
	for i := range listing.Quotas {
		quota := &listing.Quotas[i]
		use := recorder.QuotaUse{Quota: quota, Namespaces: listing.Covered(quota), Used: used[quota.Object.UID]}
		if quota.Object.GroupVersionKind().Group == capsule.Group {
			use.Used = c.platform.UsedOf(ctx, quota)
		}
		sample.Quotas = append(sample.Quotas, use)
	}
	sample.Queues, sample.Queued = listing.Queues, c.platform.Queues.Waiting()
	// What a cancelled call could not read is not the cluster's state.
	if sample.Rejected, err = c.rejectedPods(ctx); err != nil || ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	c.record(sample)
	return nil
}

// quotaUsage is what each quota's status says is used. Errors are ignored: the next sample tries again.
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
		if !slices.ContainsFunc(c.platform.Directory.Latest().Quotas, isOfKind) {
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

// rejectedPods lists the pods that do not exist, because admission has refused them.
func (c *Cluster) rejectedPods(ctx context.Context) (waiting []report.Waiting, _ error) {
	add := func(namespace, name string, job types.UID, count int, message string) {
		waiting = append(waiting, report.Waiting{
			Namespace: namespace, Pod: name, Job: job, Count: count,
			Reason: quotaguard.RejectedAtAdmission, Detail: causeOf(message),
		})
	}
	short, err := c.platform.Workloads.Short(ctx, metav1.NamespaceAll)
	for _, w := range short {
		name, job := w.Kind+" "+w.Object.GetName(), types.UID("")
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

// causeOf drops the start of a refusal. That names one pod, and a row may stand for many.
func causeOf(message string) string {
	for _, marker := range []string{"is forbidden: ", "denied the request: "} {
		if _, cause, found := strings.Cut(message, marker); found {
			message = cause
		}
	}
	return message
}
