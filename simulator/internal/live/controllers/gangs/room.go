package gangs

import (
	"context"
	"errors"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/gang"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// room is the quota and the nodes that are left in one pass.
type room struct {
	*Controller
	chain   *admission.Chain
	verdict *quotaguard.Verdict
	reader  placement.Reader
	// pods holds the unfinished pods by namespace, with those that resumed jobs have yet to create.
	pods map[string][]*corev1.Pod
	// running holds the registered nodes, and future those that the groups are starting or may still get.
	running, future []gang.Nodes
	// outOfStock names the groups that would get nodes but for a stock-out.
	outOfStock []string
	// stuck holds the jobs that have a pod for which no node is coming, with the reason.
	stuck map[types.UID]quotaguard.Reason
	// err is set if a pod's tolerations could not be read. Nothing may then be decided in this pass.
	err error
}

// readRoom reads the cluster, and sets aside what the pending pods and the resumed jobs will take.
func (c *Controller) readRoom(ctx context.Context, started []*job) (*room, error) {
	r := &room{Controller: c, pods: map[string][]*corev1.Pod{}, stuck: map[types.UID]quotaguard.Reason{}}
	all, podsErr := framework.List[*corev1.Pod](ctx, c.Client, &corev1.PodList{})
	nodes, nodesErr := framework.List[*corev1.Node](ctx, c.Client, &corev1.NodeList{})
	var chainErr, peekErr error
	r.chain, _, chainErr = c.AdmissionChain(ctx)
	r.verdict, peekErr = c.Peek(ctx)
	if err := errors.Join(podsErr, nodesErr, chainErr, peekErr); err != nil {
		return nil, err
	}

	bound := map[string][]*placement.Pod{}
	created := map[types.UID]int32{}
	var pending []gang.Pods
	for _, pod := range all {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && pod.DeletionTimestamp == nil {
			created[owner.UID]++
		}
		if podutil.IsPodTerminal(pod) {
			continue
		}
		r.pods[pod.Namespace] = append(r.pods[pod.Namespace], pod)
		if pod.Spec.NodeName != "" {
			bound[pod.Spec.NodeName] = append(bound[pod.Spec.NodeName], new(r.reader.Read(pod)))
		} else if len(pod.Spec.SchedulingGates) == 0 && !c.Options.IsExpendable(pod) {
			pending = append(pending, r.podsLike(pod, 1))
		}
	}
	for _, j := range started {
		for _, part := range j.parts {
			if missing := int(workload.PodsAtOnce(&part.Spec) - max(created[part.UID],
				part.Status.Succeeded)); missing > 0 {
				pod := r.podOf(ctx, part)
				r.pods[pod.Namespace] = append(r.pods[pod.Namespace], slices.Repeat([]*corev1.Pod{pod}, missing)...)
				pending = append(pending, r.podsLike(pod, missing))
			}
		}
	}
	r.addNodes(nodes, bound)
	r.findStuck(all)
	r.setAside(pending)
	return r, r.err
}

// findStuck notes the jobs that have a pod for which no node is coming.
func (r *room) findStuck(all []*corev1.Pod) {
	reasons := map[types.UID]quotaguard.Reason{}
	for _, wait := range r.verdict.Waiting() {
		reasons[wait.Pod.UID] = wait.Reason
	}
	for _, pod := range all {
		mayGetAnother := func() bool { return gang.Fits([]gang.Pods{r.podsLike(pod, 1)}, r.future) }
		if reason := reasons[pod.UID]; pod.Spec.NodeName == "" && gang.IsStuck(reason, mayGetAnother) {
			r.stuck[workload.JobOf(pod)] = reason
		}
	}
}

func (r *room) addNodes(nodes []*corev1.Node, bound map[string][]*placement.Pod) {
	up := map[string]int{}
	for _, object := range nodes {
		if pods.NodeIsUp(object) && !r.Options.HasStartupTaint(object.Spec.Taints) {
			n := &placement.Node{NodeFacts: placement.FactsOf(object)}
			n.Pods = n.Pods.With(bound[object.Name]...)
			r.running = append(r.running, gang.Nodes{Node: n, Count: 1})
			up[object.Labels[nodegroup.GroupLabel]]++
		}
	}
	for i, spec := range r.Scenario.Config.Specs() {
		more, _ := r.verdict.Ceiling(spec.Name)
		count := max(r.verdict.Groups[i].Size-up[spec.Name], 0) + more
		if count > 0 && r.IsOutOfStock(spec.Name) {
			r.outOfStock = append(r.outOfStock, spec.Name)
		} else if count > 0 {
			r.future = append(r.future, gang.Nodes{Node: r.emptyNodeOf(spec), Count: count})
		}
	}
}

func (r *room) emptyNodeOf(spec *nodegroup.Spec) *placement.Node {
	return &placement.Node{NodeFacts: placement.FactsOf(r.Options.Sanitize(spec.Template(spec.Name)))}
}

// setAside takes the room of some pods, on the running nodes as far as those have it.
func (r *room) setAside(all []gang.Pods) {
	for _, each := range all {
		r.running, each.Count = gang.Place(each, r.running)
		r.future, _ = gang.Place(each, r.future)
	}
}

// podOf returns a Job's pod as it would be after admission.
func (r *room) podOf(ctx context.Context, part *batchv1.Job) *corev1.Pod {
	template := part.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = part.Namespace
	// The API server refuses a bad pod once the Job tries to create it, and the report then says why.
	r.chain.Admit(pod)
	r.err = errors.Join(r.err, r.Mutator.AddTolerations(ctx, pod.Namespace, &pod.Spec))
	return pod
}

func (r *room) podsLike(pod *corev1.Pod, count int) gang.Pods {
	read := new(r.reader.Read(pod))
	return gang.Pods{Pod: read, Matcher: placement.NewMatcher(read), Count: count}
}

// take sets aside a job's quota and nodes, or returns why it must wait. A job of one pod needs only its quota.
func (r *room) take(ctx context.Context, j *job) *quotaguard.Wait {
	var objects []*corev1.Pod
	var members []gang.Pods
	for _, part := range j.parts {
		pod, count := r.podOf(ctx, part), int(workload.PodsAtOnce(&part.Spec))
		objects = append(objects, slices.Repeat([]*corev1.Pod{pod}, count)...)
		members = append(members, r.podsLike(pod, count))
	}
	namespace := objects[0].Namespace
	if r.err != nil {
		return &quotaguard.Wait{Reason: quotaguard.RejectedAtAdmission, Detail: r.err.Error()}
	}
	if err := r.checkQuotas(namespace, objects); err != nil {
		return &quotaguard.Wait{Reason: quotaguard.RejectedAtAdmission, Detail: err.Error()}
	}
	nodes := r.running
	if !r.Options.IsExpendable(objects[0]) {
		nodes = slices.Concat(nodes, r.future)
	}
	if len(objects) > 1 && !gang.Fits(members, nodes) {
		return new(r.whyNoNodes(len(objects), members))
	}
	r.pods[namespace] = append(r.pods[namespace], objects...)
	r.setAside(members)
	return nil
}

// checkQuotas returns why a quota would refuse any of some pods of a namespace.
func (r *room) checkQuotas(namespace string, objects []*corev1.Pod) error {
	listing := r.Quotas.Latest()
	for i := range listing.Quotas {
		q := &listing.Quotas[i]
		covered := listing.NamespacesOf(q)
		isEnforced := q.Selects == nil || ptr.Deref(r.Scenario.ClusterQuotaAdmission, true)
		if !isEnforced || !slices.Contains(covered, namespace) {
			continue
		}
		var present []*corev1.Pod
		for _, each := range covered {
			present = append(present, r.pods[each]...)
		}
		requested, used := admission.QuotaUsage(admission.PodQuota, q, objects...),
			admission.QuotaUsage(admission.PodQuota, q, present...)
		if err := admission.CheckQuota(q, admission.PodQuota.Keys(q.Spec), requested, used); err != nil {
			return err
		}
	}
	return nil
}

func (r *room) whyNoNodes(size int, members []gang.Pods) quotaguard.Wait {
	wait := quotaguard.Wait{Reason: quotaguard.FitsNoGroup, Detail: "no group has a node that one of its pods fits"}
	for _, spec := range r.Scenario.Config.Specs() {
		node := r.emptyNodeOf(spec)
		fits := func(each gang.Pods) bool { return each.Matcher.Admits(node.Object) && each.Matcher.HasRoom(node) }
		if slices.ContainsFunc(members, fits) && !wait.Reason.IsCeiling() {
			if slices.Contains(r.outOfStock, spec.Name) {
				return gang.WaitForStock(size, spec.Name)
			}
			_, limit := r.verdict.Ceiling(spec.Name)
			wait = gang.WaitFor(size, spec.Name, limit)
		}
	}
	return wait
}
