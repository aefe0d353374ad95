package auditor

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/platforms"
)

// volcanoGroup is the API group of Volcano's queues and PodGroups.
const volcanoGroup = "scheduling.volcano.sh"

// The kinds of the gang schedulers, Volcano and KAI.
var (
	volcanoQueues    = platforms.Kind{Group: volcanoGroup, Plural: "queues", Versions: []string{"v1beta1"}}
	volcanoPodGroups = platforms.Kind{Group: volcanoGroup, Plural: "podgroups", Versions: []string{"v1beta1"}}
	kaiQueues        = platforms.Kind{Group: "scheduling.run.ai", Plural: "queues", Versions: []string{"v2"}}
	kaiPodGroups     = platforms.Kind{Group: "scheduling.run.ai", Plural: "podgroups", Versions: []string{"v2alpha2"}}
)

// A queue's key is its scheduler's prefix and its name. A PodGroup's key is that prefix and NAMESPACE/NAME.
const (
	volcanoPrefix = "Volcano queue "
	kaiPrefix     = "KAI queue "
)

// kaiGPUKey is the quota key under which a KAI queue's GPUs are kept, in hundredths.
const kaiGPUKey corev1.ResourceName = "requests.kai.scheduler/gpu"

// schedulerQueue is a Volcano or KAI queue, apart from its limits. Those are recorded as a quota over all namespaces.
type schedulerQueue struct {
	// parent is the key of its parent queue, or empty if it has none.
	parent string
	closed bool
}

// podGroup is a Volcano or KAI PodGroup.
type podGroup struct {
	// queue is the key of the queue that it is submitted to.
	queue                string
	minMember, succeeded int
}

func (a *Auditor) onVolcanoQueue(c change[*unstructured.Unstructured]) {
	spec, err := fieldOf[struct {
		Capability corev1.ResourceList
		Parent     string
	}](c.object, "spec")
	hard := amounts{}
	for name, capability := range spec.Capability {
		// To Volcano, zero CPU or memory means no limit.
		if !capability.IsZero() || (name != corev1.ResourceCPU && name != corev1.ResourceMemory) {
			hard[keysFor(name)[0]] = amountOf(name, capability)
		}
	}
	state, _, _ := unstructured.NestedString(c.object.Object, "status", "state")
	c.gone = c.gone || err != nil
	a.recordQueue(c, volcanoPrefix, hard, schedulerQueue{spec.Parent, state != "" && state != "Open"})
}

// onKAIQueue records a KAI queue. KAI gives CPU in millicores and memory in megabytes, and a negative limit means
// none.
func (a *Auditor) onKAIQueue(c change[*unstructured.Unstructured]) {
	spec, err := fieldOf[struct {
		ParentQueue string
		Resources   struct{ GPU, CPU, Memory struct{ Limit float64 } }
	}](c.object, "spec")
	hard := amounts{}
	for key, limit := range map[corev1.ResourceName]float64{
		kaiGPUKey:                     spec.Resources.GPU.Limit * 100,
		corev1.ResourceRequestsCPU:    spec.Resources.CPU.Limit,
		corev1.ResourceRequestsMemory: spec.Resources.Memory.Limit * 1e6,
	} {
		if limit >= 0 {
			hard[key] = int64(math.Round(min(limit, maxAmount)))
		}
	}
	c.gone = c.gone || err != nil
	a.recordQueue(c, kaiPrefix, hard, schedulerQueue{parent: spec.ParentQueue})
}

// recordQueue records a gang scheduler's queue and its limits. The caller gives queue.parent as a name, without the
// prefix.
func (a *Auditor) recordQueue(c change[*unstructured.Unstructured], prefix string, hard amounts, queue schedulerQueue) {
	key := prefix + c.object.GetName()
	if queue.parent != "" {
		queue.parent = prefix + queue.parent
	}
	limits := quota{queue: key, hard: hard, selectors: []labels.Selector{labels.Everything()}}
	a.quotas.record(key, unlessGone(c.gone, limits), a.noteChange(c.since))
	a.schedulerQueues.record(key, unlessGone(c.gone, queue), a.noteChange(c.since))
}

func (a *Auditor) onPodGroup(c change[*unstructured.Unstructured]) {
	prefix, defaultQueue := volcanoPrefix, "default"
	if c.object.GroupVersionKind().Group == kaiPodGroups.Group {
		prefix, defaultQueue = kaiPrefix, "default-queue"
	}
	// A PodGroup that cannot be parsed is recorded as absent, so the guard is not checked against it.
	spec, err := fieldOf[struct {
		Queue     string
		MinMember int
	}](c.object, "spec")
	status, _ := fieldOf[struct{ Succeeded int }](c.object, "status")
	group := podGroup{prefix + cmp.Or(spec.Queue, defaultQueue), spec.MinMember, status.Succeeded}
	key := prefix + c.object.GetNamespace() + "/" + c.object.GetName()
	a.podGroups.record(key, unlessGone(c.gone || err != nil, group), a.noteChange(c.since))
}

// podGroupKey returns the key of the PodGroup that a pod's annotations name, or "" if they name none.
func (p *pod) podGroupKey() string {
	if name := p.Annotations["scheduling.k8s.io/group-name"]; name != "" {
		return volcanoPrefix + p.Namespace + "/" + name
	}
	if name := p.Annotations["pod-group-name"]; name != "" {
		return kaiPrefix + p.Namespace + "/" + name
	}
	return ""
}

// queueOf returns the key of the gang scheduler's queue that a pod was surely in, or "" if there is none.
func (e *evidence) queueOf(p *pod) string {
	if key := p.podGroupKey(); key != "" {
		return cmp.Or(e.podGroups.constant(key, e.podTime), &podGroup{}).queue
	}
	name := cmp.Or(p.Annotations["scheduling.volcano.sh/queue-name"], p.Annotations["volcano.sh/queue-name"])
	if name != "" {
		return volcanoPrefix + name
	}
	if name := p.Labels["kai.scheduler/queue"]; name != "" {
		return kaiPrefix + name
	}
	return ""
}

// queuesOf lists a pod's queue, and then those that were surely above it.
func (e *evidence) queuesOf(p *pod) (path []string) {
	for key := e.queueOf(p); key != "" && !slices.Contains(path, key); {
		path = append(path, key)
		key = cmp.Or(e.schedulerQueues.constant(key, e.quotaTime), &schedulerQueue{}).parent
	}
	return path
}

// isClosed reports whether a gang scheduler's queue was surely closed.
func (e *evidence) isClosed(queue string) bool {
	q := e.schedulerQueues.constant(queue, e.quotaTime)
	return q != nil && q.closed
}

func (e *evidence) hasClosedQueue() bool {
	for key := range e.schedulerQueues {
		if e.isClosed(key) {
			return true
		}
	}
	return false
}

// kaiGPUs returns the hundredths of a GPU that KAI surely counts for a pod.
func (p *pod) kaiGPUs() (hundredths int64) {
	fraction, err := strconv.ParseFloat(p.Annotations["gpu-fraction"], 64)
	if err == nil && fraction > 0 && fraction <= 1 {
		devices, err := strconv.ParseInt(cmp.Or(p.Annotations["gpu-fraction-num-devices"], "1"), 10, 32)
		if err != nil {
			return 0
		}
		return int64(math.Round(fraction*100)) * max(devices, 0)
	}
	if p.Annotations["gpu-memory"] != "" {
		return 0
	}
	for name, count := range p.requests {
		var each int64
		if name == "nvidia.com/gpu" || name == "amd.com/gpu" {
			each = 1
		} else if profile, isMIG := strings.CutPrefix(string(name), "nvidia.com/mig-"); isMIG {
			// A MIG profile such as 3g.20gb counts as its number of slices, which is 1 to 7.
			size, _, _ := strings.Cut(profile, "g.")
			if len(size) == 1 && size[0] >= '1' && size[0] <= '7' {
				each = int64(size[0] - '0')
			}
		}
		hundredths = plus(hundredths, min(count, maxAmount/1000)*100*each)
	}
	return hundredths
}

// schedulable drops the pods that their gang scheduler would surely not bind: those of a closed queue,
// and those of a gang that cannot reach its minMember within the limits.
func (e *evidence) schedulable(waiting []*pod) []*pod {
	if len(e.schedulerQueues)+len(e.podGroups) == 0 {
		return waiting
	}
	canStart := map[string]bool{}
	return slices.DeleteFunc(waiting, func(p *pod) bool {
		key := p.podGroupKey()
		if _, known := canStart[key]; !known {
			canStart[key] = e.gangCanStart(key, p.Namespace)
		}
		return !canStart[key] || e.isClosed(e.queueOf(p))
	})
}

// gangCanStart reports whether a PodGroup may have had enough pods, within every limit, to reach its minMember. It is
// true if the PodGroup is unknown or has just changed.
func (e *evidence) gangCanStart(key, namespace string) bool {
	group := e.podGroups.constant(key, e.podTime)
	if group == nil {
		return true
	}
	missing := group.minMember - group.succeeded
	var others []*pod
	for p := range e.inPodGroup[key] {
		switch {
		case e.boundThroughout(p):
			missing--
		case p.ended.IsZero() || !p.ended.Before(e.podTime.from):
			others = append(others, p)
		}
	}
	tooSmall := func(l *limit) bool { return e.maxAdmitted(l, others) < missing }
	return len(others) >= missing && !slices.ContainsFunc(e.limitsIn[namespace], tooSmall)
}

// maxInQueues returns an upper bound on how many of the pods the gang schedulers' queues could admit, and the queue
// that excludes the most pods.
func (e *evidence) maxInQueues(waiting []*pod) (count int, tightest *limit) {
	if len(e.schedulerQueues) == 0 {
		return len(waiting), nil
	}
	under := map[string][]*pod{}
	depth := map[string]int{}
	for _, p := range waiting {
		path := e.queuesOf(p)
		for i, key := range path {
			under[key] = append(under[key], p)
			depth[key] = len(path) - i
		}
	}
	limits := slices.DeleteFunc(slices.Clone(e.limits), func(l *limit) bool { return len(under[l.queue]) == 0 })
	slices.SortStableFunc(limits, func(a, b *limit) int { return depth[b.queue] - depth[a.queue] })
	// The deepest queues come first. What one excludes is already gone from all those above it.
	count = len(waiting)
	excluded := map[string]int{}
	maxExcluded := 0
	for _, l := range limits {
		pods := under[l.queue]
		more := len(pods) - excluded[l.queue] - e.maxAdmitted(l, pods)
		if more <= 0 {
			continue
		}
		count -= more
		path := e.queuesOf(pods[0])
		for _, above := range path[slices.Index(path, l.queue):] {
			excluded[above] += more
		}
		if more > maxExcluded {
			tightest, maxExcluded = l, more
		}
	}
	return count, tightest
}
