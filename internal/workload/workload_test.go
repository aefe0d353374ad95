package workload

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

// parse parses a workload named w in namespace a. metadata and spec are the contents of YAML flow maps. In spec, POD
// stands for a minimal pod template.
func parse(kind, metadata, spec string) (*Workload, error) {
	spec = strings.ReplaceAll(spec, "POD", podTemplate("", ""))
	data, err := yaml.YAMLToJSON([]byte("{metadata: {" + metadata + "}, spec: {" + spec + "}}"))
	if err != nil {
		return nil, err
	}
	return KindNamed(kind).Parse(data, "a", "w")
}

func mustParse(t *testing.T, kind, metadata, spec string) *Workload {
	t.Helper()
	w, err := parse(kind, metadata, spec)
	testcheck.NoError(t, err)
	return w
}

// podTemplate returns a pod template with one container, named c, and the given further fields.
func podTemplate(metadata, spec string) string {
	return "{metadata: {" + metadata + "}, spec: {containers: [{name: c}], " + spec + "}}"
}

// describeSets returns the count and the name of each pod set, as in "1 w-master, 3 w-worker".
func describeSets(w *Workload) string {
	var sets []string
	for _, set := range w.PodSets {
		sets = append(sets, fmt.Sprint(set.Count, " ", set.Name))
	}
	return strings.Join(sets, ", ")
}

// masterAndWorkers is the spec of a PyTorchJob with one master and three workers.
const masterAndWorkers = "pytorchReplicaSpecs: {Master: {template: POD}, Worker: {replicas: 3, template: POD}}"

func TestEveryKindHasItsPodSets(t *testing.T) {
	const cluster = "headGroupSpec: {template: POD}, workerGroupSpecs: [" +
		"{groupName: a, replicas: 1, minReplicas: 2, numOfHosts: 4, template: POD}, " +
		"{groupName: b, replicas: 9, maxReplicas: 3, template: POD}, {replicas: 5, suspend: true, template: POD}]"
	const roles = "ReplicaSpecs: {Worker: {replicas: 3, template: POD}, Master: {template: POD}}"
	cases := map[string]struct{ spec, want string }{
		"Deployment":            {"template: POD", "1 w"},
		"ReplicaSet":            {"replicas: 2, template: POD", "2 w"},
		"StatefulSet":           {"replicas: 0, template: POD", "0 w"},
		"ReplicationController": {"replicas: 2, template: POD", "2 w"},
		"Job":                   {"parallelism: 9, completions: 4, template: POD", "4 w"},
		"CronJob":               {"jobTemplate: {spec: {parallelism: 3, template: POD}}", "3 w"},
		"JobSet": {
			"replicatedJobs: [{name: r, replicas: 2, template: {spec: {parallelism: 4, template: POD}}}]",
			"4 w-r-0, 4 w-r-1",
		},
		"LeaderWorkerSet": {
			"replicas: 2, leaderWorkerTemplate: {size: 4, workerTemplate: POD}",
			"1 w-0-leader, 3 w-0, 1 w-1-leader, 3 w-1",
		},
		"RayCluster": {cluster, "1 w-head, 8 w-a-worker, 3 w-b-worker"},
		"RayJob":     {"rayClusterSpec: {" + cluster + "}", "1 w-head, 8 w-a-worker, 3 w-b-worker, 1 w-submitter"},
	}
	for kind, prefix := range map[string]string{
		"PyTorchJob": "pytorch", "TFJob": "tf", "MPIJob": "mpi", "XGBoostJob": "xgb", "PaddleJob": "paddle",
		"JAXJob": "jax", "MXJob": "mx",
	} {
		cases[kind] = struct{ spec, want string }{prefix + roles, "1 w-master, 3 w-worker"}
	}
	for _, kind := range Kinds() {
		t.Run(kind.Name, func(t *testing.T) {
			c := cases[kind.Name]
			testcheck.Equal(t, "pod sets", c.want, describeSets(mustParse(t, kind.Name, "", c.spec)))
		})
	}
}

func TestPodSetsInSpecialCases(t *testing.T) {
	const ray = "rayClusterSpec: {headGroupSpec: {template: POD}}"
	for name, c := range map[string]struct{ kind, spec, want string }{
		"a suspended CronJob has none": {"CronJob", "suspend: true, jobTemplate: {spec: {template: POD}}", ""},
		"a Job with only completions":  {"Job", "completions: 9, template: POD", "1 w"},
		"a leader with no workers": {
			"LeaderWorkerSet", "leaderWorkerTemplate: {workerTemplate: POD}", "1 w-0-leader",
		},
		"a RayJob submitted over HTTP": {"RayJob", "submissionMode: HTTPMode, " + ray, "1 w-head"},
		"a RayJob on another cluster":  {"RayJob", "submissionMode: HTTPMode", ""},
		"a RayJob with a sidecar":      {"RayJob", "submissionMode: SidecarMode, " + ray, "1 w-head"},
		"a sidecar with no head":       {"RayJob", "submissionMode: SidecarMode", ""},
		"an MPIJob has no worker by default": {
			"MPIJob", "mpiReplicaSpecs: {Launcher: {template: POD}, Worker: {template: POD}}", "1 w-launcher",
		},
		"a role with no replicas is dropped": {
			"TFJob", "tfReplicaSpecs: {Chief: {replicas: 0, template: POD}, Worker: {template: POD}}", "1 w-worker",
		},
		"with no chief, a worker is primary": {
			"TFJob", "tfReplicaSpecs: {PS: {template: POD}, Worker: {template: POD}}", "1 w-worker, 1 w-ps",
		},
		"an unnamed Ray group has its index": {
			"RayCluster", "headGroupSpec: {template: POD}, workerGroupSpecs: [{replicas: 2, template: POD}]",
			"1 w-head, 2 w-0-worker",
		},
	} {
		t.Run(name, func(t *testing.T) {
			testcheck.Equal(t, "pod sets", c.want, describeSets(mustParse(t, c.kind, "", c.spec)))
		})
	}
}

func TestJobsAreSuspendedWithTheirWorkload(t *testing.T) {
	const withSuspend = "suspend: SUSPEND, "
	for kind, spec := range map[string]string{
		"Job":        withSuspend + "template: POD",
		"CronJob":    "jobTemplate: {spec: {" + withSuspend + "template: POD}}",
		"JobSet":     withSuspend + "replicatedJobs: [{name: r, template: {spec: {template: POD}}}]",
		"PyTorchJob": "runPolicy: {suspend: SUSPEND}, " + masterAndWorkers,
		"RayCluster": withSuspend + "headGroupSpec: {template: POD}",
		"RayJob":     withSuspend + "rayClusterSpec: {headGroupSpec: {template: POD}}",
	} {
		for _, want := range []bool{false, true} {
			t.Run(fmt.Sprint(kind, " ", want), func(t *testing.T) {
				w := mustParse(t, kind, "", strings.ReplaceAll(spec, "SUSPEND", strconv.FormatBool(want)))
				testcheck.Equal(t, "Suspended", want, w.Suspended)
				testcheck.Equal(t, "the first Job's suspend", want, ptr.Deref(w.Jobs()[0].Spec.Suspend, false))
			})
		}
	}
}

func TestPodsInheritTheWorkloadsQueue(t *testing.T) {
	kai := func(queue string) string { return "labels: {" + queues.KAIQueueLabel + ": " + queue + "}" }
	volcano := func(queue string) string {
		return "annotations: {" + queues.VolcanoQueueAnnotation + ": " + queue + "}"
	}
	for name, c := range map[string]struct{ workload, pod, wantKAI, wantVolcano string }{
		"KAI, only on the workload":     {kai("outer"), "", "outer", ""},
		"KAI, only on the pod":          {"", kai("inner"), "inner", ""},
		"KAI prefers the workload's":    {kai("outer"), kai("inner"), "outer", ""},
		"Volcano, only on the workload": {volcano("outer"), "", "", "outer"},
		"Volcano prefers the pod's":     {volcano("outer"), volcano("inner"), "", "inner"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := mustParse(t, "Job", c.workload, "template: "+podTemplate(c.pod, "")).PodSets[0].Template
			testcheck.Equal(t, "KAI's queue", c.wantKAI, pod.Labels[queues.KAIQueueLabel])
			testcheck.Equal(t, "Volcano's queue", c.wantVolcano, pod.Annotations[queues.VolcanoQueueAnnotation])
		})
	}
}

func TestTheSidecarGoesToThePrimaryPod(t *testing.T) {
	const metadata = "annotations: {" + SidecarAnnotation + `: '{"name": "collector"}'}`
	for name, c := range map[string]struct {
		kind, spec, wantSets string
		wantContainers       []int
	}{
		"the master": {"PyTorchJob", masterAndWorkers, "1 w-master, 3 w-worker", []int{2, 1}},
		"the first of several workers": {
			"PyTorchJob", "pytorchReplicaSpecs: {Worker: {replicas: 3, template: POD}}",
			"1 w-worker, 2 w-worker-rest", []int{2, 1},
		},
		"every pod of a Job": {"Job", "parallelism: 3, template: POD", "3 w", []int{2}},
	} {
		t.Run(name, func(t *testing.T) {
			w := mustParse(t, c.kind, metadata, c.spec)
			var containers []int
			for _, set := range w.PodSets {
				containers = append(containers, len(set.Template.Spec.Containers))
			}
			testcheck.Equal(t, "pod sets", c.wantSets, describeSets(w))
			testcheck.Equal(t, "containers in each set", c.wantContainers, containers)
		})
	}
	_, err := parse("Job", "annotations: {"+SidecarAnnotation+": oops}", "template: POD")
	testfiles.WantError(t, err, "metadata.annotations["+SidecarAnnotation+"]: ")
}

func TestRaysOwnContainersHaveDefaultRequests(t *testing.T) {
	const head = "headGroupSpec: {template: POD}, enableInTreeAutoscaling: true"
	for name, c := range map[string]struct{ kind, spec, want string }{
		"the autoscaler": {"RayCluster", head, "autoscaler 500m 512Mi"},
		"the autoscaler with options": {
			"RayCluster", head + ", autoscalerOptions: {resources: {requests: {cpu: 2, memory: 1Gi}}}",
			"autoscaler 2 1Gi",
		},
		"the submitter": {"RayJob", "", "ray-job-submitter 500m 200Mi"},
		"the submitter as the head's sidecar": {
			"RayJob", "submissionMode: SidecarMode, rayClusterSpec: {headGroupSpec: {template: POD}}",
			"ray-job-submitter 500m 200Mi",
		},
	} {
		t.Run(name, func(t *testing.T) {
			containers := mustParse(t, c.kind, "", c.spec).PodSets[0].Template.Spec.Containers
			last := containers[len(containers)-1]
			got := fmt.Sprintf("%s %s %s", last.Name, last.Resources.Requests.Cpu(), last.Resources.Requests.Memory())
			testcheck.Equal(t, "the last container and its requests", c.want, got)
		})
	}
}

func TestJobsThatAQueueAdmitsTogetherShareAPodGroup(t *testing.T) {
	for name, c := range map[string]struct {
		kind, spec string
		// want has each Job's name, pod group and the group's size.
		want []string
	}{
		"a Job needs no group":    {"Job", "template: POD", []string{"w::"}},
		"all roles are one group": {"PyTorchJob", masterAndWorkers, []string{"w-master:w:2", "w-worker:w:2"}},
		"each leader has a group": {
			"LeaderWorkerSet", "replicas: 2, leaderWorkerTemplate: {size: 3, workerTemplate: POD}",
			[]string{"w-0-leader:w-0:2", "w-0:w-0:2", "w-1-leader:w-1:2", "w-1:w-1:2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, job := range mustParse(t, c.kind, "labels: {"+queues.QueueLabel+": main}", c.spec).Jobs() {
				got = append(got, job.Name+":"+job.Labels[kueue.PodGroupLabel]+":"+job.Annotations[kueue.PodGroupSize])
				testcheck.Equal(t, job.Name+": namespace", "a", job.Namespace)
				testcheck.Equal(t, job.Name+": queue", "main", job.Labels[queues.QueueLabel])
			}
			testcheck.Equal(t, "Jobs", c.want, got)
		})
	}
}

func TestARoleBecomesAValidJob(t *testing.T) {
	for policy, want := range map[string]corev1.RestartPolicy{
		"Never":     corev1.RestartPolicyNever,
		"OnFailure": corev1.RestartPolicyOnFailure,
		"Always":    corev1.RestartPolicyOnFailure,
		"ExitCode":  corev1.RestartPolicyOnFailure,
	} {
		t.Run(policy, func(t *testing.T) {
			spec := "runPolicy: {activeDeadlineSeconds: 60}, " +
				"tfReplicaSpecs: {Worker: {replicas: 3, restartPolicy: " + policy + ", template: POD}}"
			job := mustParse(t, "TFJob", "", spec).Jobs()[0].Spec
			testcheck.Equal(t, "restartPolicy", want, job.Template.Spec.RestartPolicy)
			testcheck.Equal(t, "parallelism", new(int32(3)), job.Parallelism)
			testcheck.Equal(t, "completions", new(int32(3)), job.Completions)
			testcheck.Equal(t, "activeDeadlineSeconds", new(int64(60)), job.ActiveDeadlineSeconds)
			testcheck.Equal(t, "the pods' labels", map[string]string{
				"training.kubeflow.org/job-name": "w", "training.kubeflow.org/replica-type": "worker",
			}, job.Template.Labels)
		})
	}
}

func TestBadSpecsNameTheField(t *testing.T) {
	for _, c := range []struct{ kind, spec, want string }{
		{"Deployment", "replicas: -1", "spec: asks for -1 pods"},
		{"PyTorchJob", "tfReplicaSpecs: {Worker: {template: POD}}", "spec.pytorchReplicaSpecs: is required"},
		{"MPIJob", "mpiReplicaSpecs: {Worker: {}}", "spec.mpiReplicaSpecs.Worker: its pod has no container"},
		{"JobSet", "", "spec: it has no pod"},
		{"JobSet", "replicatedJobs: [{replicas: -1}]", "spec.replicatedJobs[0].replicas: must be 0 or more"},
		{"LeaderWorkerSet", "replicas: -1", "spec.replicas: must be 0 or more"},
		{"RayJob", "rayClusterSpec: {}", "spec.rayClusterSpec.headGroupSpec: its pod has no container"},
		{
			"JobSet", "replicatedJobs: [{replicas: 2000000000, template: {spec: {template: POD}}}]",
			"spec.replicatedJobs[0]: has more than 10000 replicas",
		},
		{"LeaderWorkerSet", "leaderWorkerTemplate: {size: 0}", "spec.leaderWorkerTemplate.size: must be at least 1"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := parse(c.kind, "", c.spec)
			testfiles.WantError(t, err, c.want)
		})
	}
}

func TestALongNameStillFitsAJob(t *testing.T) {
	long := strings.Repeat("x", 60)
	if a, b := jobName(long+"-master"), jobName(long+"-worker"); len(a) > 63 || a == b {
		t.Errorf("got %q and %q, want two names of at most 63 characters", a, b)
	}
}
