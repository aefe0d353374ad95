package loop

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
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
		doomed := slices.DeleteFunc(slices.Clone(g.ready), func(n *node) bool { return !isDoomed(n.Object) })
		errs = append(errs, l.finish(ctx, g, doomed))
		if len(g.ready) < g.target {
			continue
		}
		spare := g.target - len(doomed) - int(g.GetMinSize())
		// Empty nodes first, so that no pod is moved onto one.
		slices.SortStableFunc(g.ready, func(a, b *node) int { return min(len(a.guests()), 1) - min(len(b.guests()), 1) })
		for _, n := range g.ready {
			if spare <= 0 || isDoomed(n.Object) || !l.isUnderused(n) || !l.vacate(v, n) {
				continue
			}
			spare--
			unneeded[n.Object.Name] = since(l.unneeded, n.Object.Name)
			if time.Since(unneeded[n.Object.Name]) >= l.settings.UnneededTime && time.Since(l.lastAdd) >= l.settings.DelayAfterAdd {
				errs = append(errs, l.setDoomed(ctx, n.Object, true))
			}
		}
	}
	l.unneeded = unneeded
	return errors.Join(errs...)
}

func isDoomed(node *corev1.Node) bool { return taints.TaintKeyExists(node.Spec.Taints, doomedTaint) }

// guests are the pods that would need another node.
func (n *node) guests() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.apiPods), func(pod *corev1.Pod) bool { return pods.IsDaemon(pod) || pod.DeletionTimestamp != nil })
}

// isUnderused judges a GPU node by its GPUs alone, as cluster-autoscaler does.
func (l *Loop) isUnderused(n *node) bool {
	if len(n.guests()) == 0 {
		return true
	}
	size, requested := resources.From(n.Object.Status.Allocatable), resources.Amounts{}
	for _, pod := range n.Pods {
		requested.Add(pod.Spec.Requests, 1)
	}
	used := func(name corev1.ResourceName) float64 { return float64(requested[name]) / float64(size[name]) }
	for _, name := range slices.Sorted(maps.Keys(size)) {
		if strings.HasSuffix(string(name), "/gpu") {
			return used(name) < l.settings.GPUThreshold
		}
	}
	return max(used(corev1.ResourceCPU), used(corev1.ResourceMemory)) < l.settings.Threshold
}

// vacate moves a node's pods to other nodes, in the view, if all of them can go.
func (l *Loop) vacate(v *view, from *node) bool {
	guests := from.guests()
	if slices.ContainsFunc(guests, func(pod *corev1.Pod) bool { return !mayEvict(pod) }) {
		return false
	}
	if len(guests) > 0 && !l.move(v, from, guests) {
		return false
	}
	from.closed, from.vacated = true, true
	return true
}

func (l *Loop) move(v *view, from *node, guests []*corev1.Pod) bool {
	objects := v.objects
	var targets []*node
	var open []*placement.Node
	for _, n := range v.nodes {
		if n == from || n.vacated {
			continue
		}
		objects.Nodes = append(objects.Nodes, n.Node)
		if n.takesPods() {
			targets, open = append(targets, n), append(open, n.Node)
		}
	}
	moved, replacements := make([]*corev1.Pod, len(guests)), make([]*placement.Pod, len(guests))
	for i, pod := range guests {
		moved[i] = new(*pod)
		moved[i].Spec.NodeName = ""
		replacements[i] = new(l.viewer.reader.Read(moved[i]))
	}

	cluster, destinations := placement.NewCluster(objects, replacements), make([]*node, len(guests))
	note := func(pod *placement.PendingPod, i int) { destinations[pod.Index] = targets[i] }
	if left := cluster.Simulate().NewPacker(open...).PlaceAll(cluster.Pending, nil, note); len(left) > 0 {
		return false
	}
	for i, to := range destinations {
		to.add(moved[i], replacements[i])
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
func (l *Loop) finish(ctx context.Context, g *group, doomed []*node) error {
	var (
		errs    []error
		empty   []*node
		request = &pb.NodeGroupDeleteNodesRequest{Id: g.GetId()}
	)
	for _, n := range doomed {
		n.closed = true
		guests := slices.DeleteFunc(n.guests(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
		if len(guests) == 0 {
			empty = append(empty, n)
			request.Nodes = append(request.Nodes, &pb.ExternalGrpcNode{Name: n.Object.Name, ProviderID: n.Object.Spec.ProviderID})
		} else if err := l.drain(ctx, guests); err != nil {
			errs = append(errs, err, l.setDoomed(ctx, n.Object, false))
		}
	}
	if len(empty) > 0 {
		if _, err := l.provider.NodeGroupDeleteNodes(ctx, request); err != nil {
			errs = append(errs, err)
			for _, n := range empty {
				errs = append(errs, l.setDoomed(ctx, n.Object, false))
			}
		}
	}
	return errors.Join(errs...)
}

func (l *Loop) drain(ctx context.Context, guests []*corev1.Pod) error {
	for _, pod := range guests {
		if !mayEvict(pod) {
			return fmt.Errorf("pod %s/%s may not be evicted", pod.Namespace, pod.Name)
		}
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}
		if err := l.client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, eviction); err != nil && !apierrors.IsNotFound(err) {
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
