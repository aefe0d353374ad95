package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/util/taints"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// cluster-autoscaler's own markers.
const (
	doomedTaint = "ToBeDeletedByClusterAutoscaler"
	safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// scaleDown taints unneeded nodes in one scan, and drains and deletes them in
// later ones, by when the scheduler has seen the taint.
func (l *Loop) scaleDown(ctx context.Context, v *view, groups []*group) error {
	if !l.settings.ScaleDown {
		return nil
	}
	var errs []error
	unneeded := map[string]time.Time{}
	for _, g := range groups {
		doomed := slices.DeleteFunc(slices.Clone(g.ready), func(b *bin) bool { return !isDoomed(b.node) })
		errs = append(errs, l.finish(ctx, g, doomed))
		if len(g.ready) < g.target {
			continue
		}
		spare := g.target - len(doomed) - int(g.GetMinSize())
		// Empty nodes first, so that no pod is moved onto one.
		slices.SortStableFunc(g.ready, func(a, b *bin) int { return min(len(a.guests()), 1) - min(len(b.guests()), 1) })
		for _, b := range g.ready {
			if spare <= 0 || isDoomed(b.node) || !l.isUnderused(b) || !v.vacate(b) {
				continue
			}
			spare--
			unneeded[b.node.Name] = since(l.unneeded, b.node.Name)
			if time.Since(unneeded[b.node.Name]) >= l.settings.UnneededTime && time.Since(l.lastAdd) >= l.settings.DelayAfterAdd {
				errs = append(errs, l.setDoomed(ctx, b.node, true))
			}
		}
	}
	l.unneeded = unneeded
	return errors.Join(errs...)
}

func isDoomed(node *corev1.Node) bool { return taints.TaintKeyExists(node.Spec.Taints, doomedTaint) }

// guests are the pods that would need another node.
func (b *bin) guests() []*item {
	return slices.DeleteFunc(slices.Clone(b.items), func(it *item) bool { return pods.IsDaemon(it.Pod) || it.DeletionTimestamp != nil })
}

// isUnderused judges a GPU node by its GPUs alone, as cluster-autoscaler does.
func (l *Loop) isUnderused(b *bin) bool {
	if len(b.guests()) == 0 {
		return true
	}
	size := pods.AmountsOf(b.node.Status.Allocatable)
	used := func(name corev1.ResourceName) float64 { return 1 - float64(b.free[name])/float64(size[name]) }
	for name := range size {
		if strings.HasSuffix(string(name), "/gpu") {
			return used(name) < l.settings.GPUThreshold
		}
	}
	return max(used(corev1.ResourceCPU), used(corev1.ResourceMemory)) < l.settings.Threshold
}

// vacate moves a node's pods to other nodes, in the view, if all of them can go.
func (v *view) vacate(from *bin) bool {
	saved := map[*bin]*bin{from: from.clone()}
	from.closed = true
	elsewhere := shelf{bins: v.open}
	for _, it := range from.guests() {
		to := elsewhere.find(it)
		if to == nil || !mayEvict(it.Pod) {
			for b, before := range saved {
				*b = *before
			}
			return false
		}
		if saved[to] == nil {
			saved[to] = to.clone()
		}
		to.add(it)
	}
	return true
}

func mayEvict(pod *corev1.Pod) bool {
	if allowed, err := strconv.ParseBool(pod.Annotations[safeToEvict]); err == nil {
		return allowed
	}
	return metav1.GetControllerOfNoCopy(pod) != nil
}

// finish drains tainted nodes, and deletes those that are empty.
func (l *Loop) finish(ctx context.Context, g *group, doomed []*bin) error {
	var (
		errs    []error
		empty   []*bin
		request = &pb.NodeGroupDeleteNodesRequest{Id: g.GetId()}
	)
	for _, b := range doomed {
		b.closed = true
		guests := slices.DeleteFunc(b.guests(), func(it *item) bool { return it.Spec.NodeName == "" })
		if len(guests) == 0 {
			empty = append(empty, b)
			request.Nodes = append(request.Nodes, &pb.ExternalGrpcNode{Name: b.node.Name, ProviderID: b.node.Spec.ProviderID})
		} else if err := l.drain(ctx, guests); err != nil {
			errs = append(errs, err, l.setDoomed(ctx, b.node, false))
		}
	}
	if len(empty) > 0 {
		if _, err := l.provider.NodeGroupDeleteNodes(ctx, request); err != nil {
			errs = append(errs, err)
			for _, b := range empty {
				errs = append(errs, l.setDoomed(ctx, b.node, false))
			}
		}
	}
	return errors.Join(errs...)
}

func (l *Loop) drain(ctx context.Context, guests []*item) error {
	for _, it := range guests {
		if !mayEvict(it.Pod) {
			return fmt.Errorf("pod %s/%s may not be evicted", it.Namespace, it.Name)
		}
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: it.Namespace, Name: it.Name}}
		if err := l.client.CoreV1().Pods(it.Namespace).EvictV1(ctx, eviction); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

func (l *Loop) setDoomed(ctx context.Context, node *corev1.Node, doomed bool) error {
	node = node.DeepCopy()
	taint := corev1.Taint{Key: doomedTaint, Value: strconv.FormatInt(time.Now().Unix(), 10), Effect: corev1.TaintEffectNoSchedule}
	if node.Spec.Taints, _ = taints.DeleteTaint(node.Spec.Taints, &taint); doomed {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
	_, err := l.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}
