package conformance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// kueueSuite submits and deletes Jobs one at a time. No pod gets a node, so a Job has pods exactly while it is
// admitted.
var kueueSuite = &suite{
	name: "kueue", seeds: 200, perCluster: 25, quiet: 3 * time.Second,
	generate: randomMix, settingsOf: kueueSettings, observe: podsByJobAndFlavor,
}

// podsByJobAndFlavor counts pods under keys such as j3@a100.
func podsByJobAndFlavor(events *recorder.Recorder) map[string]counts {
	all := map[string]counts{}
	for _, pod := range events.Pods() {
		if all[pod.Namespace] == nil {
			all[pod.Namespace] = counts{}
		}
		all[pod.Namespace][pod.Labels["job"]+"@"+pod.Spec.NodeSelector["gpu"]]++
	}
	return all
}

// kueueSettings has fair sharing on in every other cluster, with each list of strategies in turn.
func kueueSettings(n int) settings {
	s := settings{groups: []string{"name: none, maxSize: 1, backend: kwok"}}
	for _, flavor := range []string{"a100", "t4"} {
		s.objects = append(s.objects, kueueObject("ResourceFlavor", flavor, "nodeLabels: {gpu: "+flavor+"}"))
	}
	for i := range 3 {
		s.objects = append(s.objects, fmt.Sprintf(
			"{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: p%d}, value: %[1]d}",
			i+1))
	}
	if n%2 == 1 {
		strategies := []string{
			"LessThanOrEqualToFinalShare, LessThanInitialShare", "LessThanOrEqualToFinalShare", "LessThanInitialShare",
		}
		s.objects = append(s.objects, "{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, "+
			"fairSharing: {preemptionStrategies: ["+strategies[n/2%3]+"]}}")
	}
	return s
}

func kueueObject(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: kueue.x-k8s.io/v1beta2, kind: %s, metadata: {name: %s}, spec: {%s}}",
		kind, name, spec)
}

// randomMix returns a few queues in a tree of cohorts, and Jobs that ask for more than they have.
func randomMix(seed int) (e example) {
	d := newDice(seed)
	flavors := []string{"a100", "t4"}[:d.between(1, 2)]
	e.objects = []string{
		kueueObject("Cohort", "NAME-top", d.sometimes(3, d.quotas(flavors, false))),
		kueueObject("Cohort", "NAME-sub", "parentName: NAME-top, "+d.weight()+d.sometimes(3, d.quotas(flavors, true))),
		// Kueue charges this default for a container that has only a limit.
		"{apiVersion: v1, kind: LimitRange, metadata: {name: defaults, namespace: NAME}, spec: {limits: [" +
			d.sometimes(5, "{type: Container, defaultRequest: {cpu: 1}}") + "]}}",
	}
	queues := d.between(2, 4)
	for i := range queues {
		name, cohort := fmt.Sprint("NAME-q", i), d.pick("", "top", "top", "top", "sub", "sub", "sub")
		spec := "namespaceSelector: {}, " + d.sometimes(4, "queueingStrategy: StrictFIFO, ") + d.weight() + d.policies()
		if cohort != "" {
			spec += "cohortName: NAME-" + cohort + ", "
		}
		e.objects = append(e.objects, kueueObject("ClusterQueue", name, spec+d.quotas(flavors, cohort != "")),
			kueueObject("LocalQueue", name+", namespace: NAME", "clusterQueue: "+name))
	}
	var present [][]string
	for n := range 14 {
		if n > 6 && d.IntN(4) == 0 {
			i := d.IntN(len(present))
			e.steps = append(e.steps, step{true, present[i]})
			present = slices.Delete(present, i, i+1)
			continue
		}
		// The first queue is the busiest at first, so that it borrows what the others reclaim.
		queue := d.IntN(queues)
		if n < 4 {
			queue *= d.IntN(2)
		}
		present = append(present, []string{d.job(n, queue, flavors)})
		e.steps = append(e.steps, step{false, present[len(present)-1]})
	}
	return e
}

func (d dice) weight() string {
	return d.sometimes(2, "fairSharing: {weight: "+d.pick("0", "500m", "2", "3")+"}, ")
}

func (d dice) quotas(flavors []string, canBorrow bool) string {
	var all []string
	for _, flavor := range flavors {
		gpus := fmt.Sprint("name: nvidia.com/gpu, nominalQuota: ", d.between(2, 6))
		if canBorrow {
			gpus += d.sometimes(4, fmt.Sprint(", borrowingLimit: ", d.IntN(6))) +
				d.sometimes(5, fmt.Sprint(", lendingLimit: ", d.IntN(3)))
		}
		all = append(all,
			fmt.Sprintf("{name: %s, resources: [{name: cpu, nominalQuota: %d}, {%s}]}", flavor, d.between(4, 14), gpus))
	}
	return "resourceGroups: [{coveredResources: [cpu, nvidia.com/gpu], flavors: [" + strings.Join(all, ", ") + "]}]"
}

func (d dice) policies() string {
	reclaim := d.pick("Never", "LowerPriority", "Any", "Any")
	preemption := "reclaimWithinCohort: " + reclaim + ", withinClusterQueue: " +
		d.pick("Never", "LowerPriority", "LowerPriority", "LowerOrNewerEqualPriority")
	if reclaim != "Never" {
		threshold := d.sometimes(2, fmt.Sprint(", maxPriorityThreshold: ", d.IntN(2)))
		preemption += d.sometimes(3, ", borrowWithinCohort: {policy: LowerPriority"+threshold+"}")
	}
	const tryNext = "whenCanBorrow: TryNextFlavor, "
	fungibility := d.pick("", "", tryNext, "whenCanPreempt: MayStopSearch", tryNext+"whenCanPreempt: MayStopSearch",
		tryNext+"whenCanPreempt: TryNextFlavor, preference: PreemptionOverBorrowing")
	return "preemption: {" + preemption + "}, flavorFungibility: {" + fungibility + "}, "
}

func (d dice) job(n, queue int, flavors []string) string {
	pods, annotations := d.between(1, 3), ""
	if pods > 1 {
		annotations = d.sometimes(6, `kueue.x-k8s.io/job-min-parallelism: "1"`)
	}
	class := d.sometimes(2, fmt.Sprint(", kueue.x-k8s.io/priority-class: p", d.between(1, 3)))
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: j%d, namespace: NAME,
  labels: {kueue.x-k8s.io/queue-name: NAME-q%d%s}, annotations: {%s}},
  spec: {suspend: true, parallelism: %d, template: {metadata: {labels: {job: j%[1]d}}, spec: {restartPolicy: Never,
    nodeSelector: {%[6]s}, containers: [{name: c, image: c, resources: {limits: {cpu: %d, nvidia.com/gpu: %d}}}]}}}}`,
		n, queue, class, annotations, pods, d.sometimes(5, "gpu: "+d.pick(flavors...)),
		d.between(1, 2), d.between(1, 2))
}
