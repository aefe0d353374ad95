package conformance

import (
	"fmt"
	"strings"
	"time"

	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// autoscalerSuite makes cluster-autoscaler choose among groups, and then among nodes to drain. Its quiet time is
// above the 20 s for which a Job puts off replacing two evicted pods.
var autoscalerSuite = &suite{
	name: "autoscaler", seeds: 110, perCluster: 10, quiet: 25 * time.Second, expectsNodes: true,
	generate: randomLoad, settingsOf: autoscalerSettings, observe: nodesByGroup,
}

// nodesByGroup counts the Ready nodes under the last part of their group's name, and the pending pods.
func nodesByGroup(events *recorder.Recorder) map[string]counts {
	all, census := map[string]counts{}, events.Census()
	for group, nodes := range census.Ready {
		if name, suffix, isGroup := strings.Cut(group, "-"); isGroup {
			if all[name] == nil {
				all[name] = counts{"pending": census.Pending[name]}
			}
			all[name][suffix] = nodes
		}
	}
	return all
}

// clusterFlags holds the flags that set each cluster apart.
var clusterFlags = []string{
	"--expander=least-waste",
	"--expander=least-nodes, --skip-nodes-with-local-storage=false",
	"--expander=most-pods, --scale-down-utilization-threshold=0.25",
	"'--expander=priority,least-waste', --skip-nodes-with-custom-controller-pods=false",
	"--expander=random",
	"--balance-similar-node-groups",
	"'--expander=least-nodes,least-waste', --balance-similar-node-groups, --max-nodes-per-scaleup=3",
	"--expander=least-waste, --scale-down-utilization-threshold=0.7",
	"--expander=least-waste, --scale-down-gpu-utilization-threshold=0.25",
	"'--expander=most-pods,least-nodes', --expendable-pods-priority-cutoff=-200",
	"--expander=price",
}

// The scheduler packs pods in one cluster, and another has GPUs. So does the one with prices, because the choice among
// other nodes depends on the size of the whole cluster.
const binPackingCluster, gpuCluster, priceCluster = 7, 8, 10

// autoscalerSettings starts from the stock timers, with which a scale-up waits until all of a step's pods exist.
func autoscalerSettings(n int) settings {
	s := settings{
		fields: "timers: stock\nautoscalerFlags: [--scan-interval=1s, --scale-down-unneeded-time=3s, " +
			"--scale-down-delay-after-add=3s, --unremovable-node-recheck-timeout=1s, " +
			"--node-delete-delay-after-taint=0s, --max-scale-down-parallelism=100, --max-drain-parallelism=50, " +
			clusterFlags[n] + "]",
		objects: []string{
			"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: expendable}, value: -100}",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-autoscaler-priority-expander, " +
				`namespace: default}, data: {priorities: "{10: [-c$], 5: [-b$]}"}}`,
		},
	}
	if n == binPackingCluster {
		s.scheduler = `{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [
  {pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]}]}`
	}
	return s
}

// randomLoad returns an example in two parts. First a workload of any size gets nodes from any group, and goes. Then
// large pods get a node each, small ones join them, and the large ones go, so that the small ones decide what is
// drained. In neither part does it matter which of the new nodes is Ready first.
func randomLoad(seed int) (e example) {
	d := newDice(seed)
	hasPrices := seed/10 == priceCluster
	hasGPUs := seed/10 == gpuCluster || hasPrices
	group := func(name string, cpu, memory, maxSize int, zone string) string {
		gpus, price := "", ""
		if hasPrices {
			price = fmt.Sprint(", price: ", cpu*d.between(2, 5))
		}
		if hasGPUs {
			gpus = fmt.Sprintf(", gpu: {type: a100, count: %d}", cpu)
		}
		return fmt.Sprintf("name: NAME-%s, maxSize: %d, backend: kwok, node: {resources: {cpu: %d, memory: %dGi}, "+
			"labels: {example: NAME, cores: c%[3]d, topology.kubernetes.io/zone: %[5]s}%s}%s",
			name, maxSize, cpu, memory, zone, gpus, price)
	}
	// The groups a and b are similar, and a never runs out.
	e.groups = []string{
		group("a", 8, 32, 20, "east"), group("b", 8, 32, d.between(1, 5), "west"),
		group("c", []int{4, 6, 12, 16}[d.IntN(4)], 16*d.between(1, 4), d.between(1, 5), "east"),
	}
	size := func(cpu, memory int) string {
		if hasGPUs {
			return fmt.Sprintf("requests: {cpu: %d, memory: %dGi}, limits: {nvidia.com/gpu: %d}", 1, memory, cpu)
		}
		return fmt.Sprintf("requests: {cpu: %d, memory: %dGi}", cpu, memory)
	}
	const pinned = `cluster-autoscaler.kubernetes.io/safe-to-evict: "false"`
	burst := []string{workloadOf("Deployment", "burst", d.between(2, 9), pods{
		annotations: pinned, size: size(d.between(1, 5), d.between(1, 12)),
	})}
	large := []string{workloadOf("Deployment", "large", d.between(3, 4), pods{
		annotations: pinned, size: size(5, 4), selector: ", cores: c8",
	})}
	small := [][]string{{d.smallWorkload("first", size)}, {d.smallWorkload("second", size)}}
	e.steps = []step{
		{false, burst}, {true, burst}, {false, large}, {false, small[0]}, {false, small[1]}, {true, large},
		{true, small[d.IntN(2)]},
	}
	return e
}

// smallWorkload returns a workload with one of the traits that decide whether its pods keep a node.
func (d dice) smallWorkload(name string, size func(cpu, memory int) string) string {
	const prefix, scratch = "cluster-autoscaler.kubernetes.io/", "volumes: [{name: v, emptyDir: {}}], "
	traits := []pods{
		{}, {}, {},
		{annotations: prefix + `safe-to-evict: "false"`},
		{annotations: prefix + "safe-to-evict: on-completion"},
		{spec: scratch},
		{spec: scratch, annotations: prefix + `safe-to-evict: "true"`},
		{spec: scratch, annotations: prefix + "safe-to-evict-local-volumes: v"},
		{spec: "volumes: [{name: v, emptyDir: {medium: Memory}}], "},
		{spec: "volumes: [{name: v, hostPath: {path: /data}}], "},
		{spec: "priorityClassName: expendable, "},
		{spec: "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " +
			"kubernetes.io/hostname, labelSelector: {matchLabels: {app: " + name + "}}}]}}, "},
	}
	p := traits[d.IntN(len(traits))]
	p.size, p.selector = size(1, d.between(1, 9)), ", cores: c8"
	return workloadOf(d.pick("Deployment", "Deployment", "Job", "StatefulSet", "Pod", "PyTorchJob"),
		name, d.between(2, 3), p)
}

// pods holds the parts of a pod template that vary.
type pods struct{ annotations, selector, spec, size string }

// workloadOf returns the manifest of a workload. A Pod is only one.
func workloadOf(kind, name string, count int, p pods) string {
	spec := fmt.Sprintf("%snodeSelector: {example: NAME%s}, terminationGracePeriodSeconds: 0,\n"+
		"  containers: [{name: c, image: c, resources: {%s}}]", p.spec, p.selector, p.size)
	meta := fmt.Sprintf("labels: {app: %s}, annotations: {%s}", name, p.annotations)
	head := fmt.Sprintf("kind: %s, metadata: {name: %s, namespace: NAME", kind, name)
	switch kind {
	case "Pod":
		return fmt.Sprintf("{apiVersion: v1, %s, %s}, spec: {%s}}", head, meta, spec)
	case "Job":
		return fmt.Sprintf("{apiVersion: batch/v1, %s}, spec: {parallelism: %d, backoffLimit: 99, "+
			"podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]},\n"+
			"  template: {metadata: {%s}, spec: {restartPolicy: Never, %s}}}}", head, count, meta, spec)
	case "PyTorchJob":
		return fmt.Sprintf("{apiVersion: kubeflow.org/v1, %s}, spec: {pytorchReplicaSpecs: {Worker: {replicas: %d,\n"+
			"  template: {metadata: {%s}, spec: {%s}}}}}}", head, count, meta, spec)
	}
	return fmt.Sprintf("{apiVersion: apps/v1, %s}, spec: {replicas: %d, selector: {matchLabels: {app: %s}},\n"+
		"  template: {metadata: {%s}, spec: {%s}}}}", head, count, name, meta, spec)
}
