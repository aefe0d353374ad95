package virtual

import (
	"fmt"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
)

// podSpec is the inside of a pod's spec, with one container that has so many GPUs.
func podSpec(gpus int, more string) string {
	return fmt.Sprintf("{containers: [{name: c, image: c, resources: {limits: {nvidia.com/gpu: %d}}}], %s}", gpus, more)
}

func deployment(name string, replicas int, pod string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: a}, spec: {replicas: %d,
  selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: %[3]s}}}
`, name, replicas, pod)
}

func jobSpec(gpus int, more string) string {
	return fmt.Sprintf("{template: {spec: %s}, %s}", podSpec(gpus, "restartPolicy: Never"), more)
}

func object(apiVersion, kind, name, spec string) string {
	const format = "---\n{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: a}, spec: %s}\n"
	return fmt.Sprintf(format, apiVersion, kind, name, spec)
}

func priorityClass(name string, value int) string {
	const format = "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: %d}\n"
	return fmt.Sprintf(format, name, value)
}

const apart = `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
  {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}`

var agent = object("apps/v1", "DaemonSet", "agent",
	"{template: {spec: "+podSpec(1, "tolerations: [{operator: Exists}]")+"}}")

func TestWorkloads(t *testing.T) {
	cronJob := func(policy string) string {
		return object("batch/v1", "CronJob", "nightly",
			"{schedule: '* * * * *', concurrencyPolicy: "+policy+", jobTemplate: {spec: "+jobSpec(1, "")+"}}")
	}
	pyTorch := object("kubeflow.org/v1", "PyTorchJob", "train",
		"{pytorchReplicaSpecs: {Worker: {replicas: 3, template: {spec: "+podSpec(8, "")+"}}}}")
	defaultQueue := testjobs.Flavor + strings.Replace(testjobs.Queue("a", 4, ""), "name: main", "name: default", 1)
	const ended = "{waitFor: jobs}"
	for name, c := range map[string]struct {
		first, second, steps string
		// want is how long the run lasts, in seconds, and some of its summary.
		seconds float64
		summary string
	}{
		"a Job runs its completions in rounds": {
			first: object("batch/v1", "Job", "j", jobSpec(1, "parallelism: 2, completions: 5")),
			steps: ended + ", {expect: {succeeded: 5}}", seconds: 1 + 3*100, summary: "1 finished",
		},
		"a deadline fails it": {
			first: object("batch/v1", "Job", "j", jobSpec(1, "activeDeadlineSeconds: 30")),
			steps: ended, seconds: 30, summary: "Job a/j has failed",
		},
		"a suspended one starts once it is resumed": {
			first:  object("batch/v1", "Job", "j", jobSpec(1, "suspend: true")),
			second: object("batch/v1", "Job", "j", jobSpec(1, "")),
			steps:  "{at: 50s, apply: [second.yaml]}, " + ended, seconds: 151, summary: "waited 51s",
		},
		"finished pods count against count/pods until their Job goes": {
			first: object("v1", "ResourceQuota", "q", "{hard: {count/pods: 1}}") +
				object("batch/v1", "Job", "j", jobSpec(1, "")),
			second: object("batch/v1", "Job", "k", jobSpec(1, "")),
			steps: "{at: 200s, apply: [second.yaml]}, {expect: {running: 0, pending: 0}, for: 9s}, " +
				"{delete: [first.yaml]}, " + ended,
			seconds: 310, summary: "Job k in a waited 10s: rejected at admission: exceeded quota: q",
		},
		"a CronJob makes a Job each minute": {
			first: cronJob("Allow"), steps: "{wait: 290s}", seconds: 290, summary: "4 submitted, 3 finished",
		},
		"Forbid puts the next off": {
			first: cronJob("Forbid"), steps: "{wait: 290s}", seconds: 290, summary: "3 submitted, 2 finished",
		},
		"Replace ends the last": {
			first: cronJob("Replace"), steps: "{wait: 290s}", seconds: 290, summary: "4 submitted, 0 finished",
		},
		"a training job is a gang": {
			first: testjobs.Quota("a", 16) + pyTorch, second: testjobs.Quota("a", 24),
			steps: "{at: 500s, apply: [second.yaml]}, " + ended, seconds: 601,
			summary: "PyTorchJob train in a waited 8m21s",
		},
		"a Deployment is resized, and its nodes go": {
			first: deployment("web", 3, podSpec(8, "")), second: deployment("web", 1, podSpec(8, "")),
			steps:   "{expect: {nodes: 3, running: 3}}, {apply: [second.yaml]}, {expect: {nodes: 1, running: 1}}",
			seconds: 13,
		},
		"anti-affinity goes through the scheduler's plugin, for its target too": {
			first: deployment("db", 1, podSpec(1, apart)), second: deployment("web", 2, podSpec(1, "")),
			steps:   "{expect: {running: 1}}, {apply: [second.yaml]}, {expect: {nodes: 2, running: 3}, for: 1m}",
			seconds: 62,
		},
		"a DaemonSet takes room on every node": {
			first: agent + deployment("web", 8, podSpec(1, "")), steps: "{expect: {nodes: 2, running: 10}}", seconds: 1,
		},
		"a higher pod preempts, and the lower gets a new node": {
			first:  priorityClass("spare", -1) + deployment("spare", 1, podSpec(8, "priorityClassName: spare")),
			second: object("batch/v1", "Job", "j", jobSpec(8, "")),
			steps:  "{at: 5s, apply: [second.yaml]}, {expect: {nodes: 2, running: 2}}", seconds: 6,
			summary: "longest 0s",
		},
		"a pod with no controller gets one try": {
			first: testjobs.Quota("a", 4) + object("v1", "Pod", "small", podSpec(4, "")) +
				object("v1", "Pod", "p", podSpec(4, "restartPolicy: Never")),
			second: testjobs.Quota("a", 8),
			steps:  "{apply: [second.yaml]}, {expect: {running: 1, pending: 0}, for: 5s}", seconds: 6,
			summary: "Pod p in a never started: rejected at admission",
		},
		"a default queue admits a Deployment's pods one by one": {
			first: defaultQueue + deployment("web", 6, podSpec(1, "")), steps: "{expect: {running: 4}, for: 5s}",
			seconds: 6, summary: "2 queued",
		},
		"a namespace takes its workloads with it": {
			first:  deployment("web", 1, podSpec(1, "")),
			second: "{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
			steps:  "{expect: {running: 1}}, {delete: [second.yaml]}, {expect: {running: 0, nodes: 0}}", seconds: 13,
		},
		"what is not simulated is said": {
			first: deployment("web", 1, podSpec(1, "")) +
				object("autoscaling/v2", "HorizontalPodAutoscaler", "web", "{}") +
				object("v1", "ResourceQuota", "q", "{hard: {count/jobs.batch: 1}}"),
			steps: "{expect: {running: 1}}", seconds: 1,
			summary: "quota a/q: the case \"quota on a number of workloads",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := world{
				groups: []string{"name: gpu, maxSize: 9, " + testjobs.Node},
				fields: "runTime: 100s\nsteps: [{apply: [first.yaml]}, " + c.steps + "]",
				files:  map[string]string{"first.yaml": c.first, "second.yaml": c.second},
			}.run(t)
			testcheck.Equal(t, "seconds", c.seconds, result.Seconds)
			testcheck.Contains(t, "the summary", result.Summary(), c.summary)
		})
	}
}

func TestNodesAreReservedWhilePodsAreOverTheirQuota(t *testing.T) {
	inB := func(text string) string { return strings.ReplaceAll(text, "namespace: a", "namespace: b") }
	result := world{
		groups: []string{"name: gpu, minSize: 1, maxSize: 9, bootTime: 5s, " + testjobs.Node},
		fields: `steps:
- {expect: {nodes: 1}}
- {apply: [greedy.yaml]}
- {apply: [lower.yaml, modest.yaml]}
- {expect: {namespace: b, running: 1}}
- {expect: {nodes: 2, namespace: a, running: 1, pending: 3}, for: 20m}`,
		files: map[string]string{
			"greedy.yaml": deployment("web", 4, podSpec(8, "")), "lower.yaml": testjobs.Quota("a", 8),
			"modest.yaml": inB(deployment("web", 1, podSpec(8, ""))),
		},
	}.run(t)
	testcheck.Contains(t, "the summary", result.Summary(), "pods exist over quota a/gpus", "3 over quota")
}

func TestWhatCannotBeSimulatedIsRefusedBeforeTheRun(t *testing.T) {
	for text, want := range map[string]string{
		deployment("web", 1, podSpec(1, "nodeName: n")): "cannot simulate a pod's nodeName",
		deployment("web", 1, podSpec(1,
			"resourceClaims: [{name: gpu}]")): "cannot simulate a pod's resourceClaims",
		"{apiVersion: v1, kind: Node, metadata: {name: n}}":                      "cannot simulate the kind Node",
		object("batch/v1", "CronJob", "c", "{schedule: often, jobTemplate: {}}"): "spec.schedule: expected exactly 5",
	} {
		files := map[string]string{"late.yaml": text}
		const late = "steps: [{at: 9h, apply: [late.yaml]}]"
		_, err := world{groups: []string{fixed(1)}, fields: late, files: files}.load(t)
		testfiles.WantError(t, err, "late.yaml", want)
	}
}
