package support

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard/source"
)

func tallyOf(t *testing.T, target Target, path string) *Tally {
	t.Helper()
	tally := &Tally{}
	reader := manifest.Reader{Vars: map[string]string{"NEVER": "Never"}}
	testcheck.NoError(t, reader.Read(path, func(o *manifest.Object) error {
		tally.Add(target.CheckObject(o)...)
		return nil
	}))
	return tally
}

func namesIn(t *testing.T, target Target, text string) string {
	t.Helper()
	return strings.Join(slices.Sorted(maps.Keys(tallyOf(t, target, testfiles.One(t, "f.yaml", text)).Counts)), ", ")
}

func objectOf(apiVersion, kind, metadata, spec string) string {
	return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: x, " + metadata + "}, " +
		"spec: {" + spec + "}}"
}

func templateOf(metadata, spec string) string {
	return "template: {metadata: {" + metadata + "}, spec: {containers: [{name: c}], " + spec + "}}"
}

func TestWhatTheTableLacksIsCountedByName(t *testing.T) {
	const kueue, queued = "kueue.x-k8s.io/v1beta2", "labels: {kueue.x-k8s.io/queue-name: q}"
	queue := func(spec string) string { return objectOf(kueue, "ClusterQueue", "", spec) }
	job := func(metadata, spec string) string { return objectOf("batch/v1", "Job", metadata, spec) }
	pyTorch := func(role string) string {
		return objectOf("kubeflow.org/v1", "PyTorchJob", "", "pytorchReplicaSpecs: {Worker: {"+role+"}}")
	}
	jobSet := func(annotation string) string {
		return objectOf("jobset.x-k8s.io/v1alpha2", "JobSet", "annotations: {"+annotation+"}", "")
	}
	plain := templateOf("", "")
	for _, c := range []struct{ text, want string }{
		{objectOf(kueue, "Gizmo", "", ""), "Gizmo"},
		{
			objectOf("v1", "Namespace", "annotations: {scheduling.volcano.sh/queue-name: q}", ""),
			"Volcano queue named on a Namespace",
		},
		{
			objectOf("scheduling.volcano.sh/v1beta1", "PodGroup", "", "minResources: {cpu: 9}"),
			"PodGroup, PodGroup spec.minResources",
		},
		{
			pyTorch(templateOf("", "schedulerName: kai-scheduler")),
			"Pod spec.schedulerName, gang whose PodGroup a controller would create",
		},
		{objectOf("batch.volcano.sh/v1alpha1", "Job", "", ""), "Job"},
		{objectOf("kueue.x-k8s.io/v9", "ClusterQueue", "", ""), "ClusterQueue"},
		{objectOf("batch/v1beta1", "CronJob", "", ""), "CronJob"},
		{objectOf("autoscaling/v1", "HorizontalPodAutoscaler", "", ""), "scaler of another kind of workload"},
		{objectOf("example.com/v1", "Flow", "", "steps: [{run: {image: i}}]"), "Flow"},
		{objectOf("example.com/v1", "Budget", "", "hard: {cpu: 1}"), "Budget"},
		{objectOf("example.com/v1", "Certificate", "", "dnsNames: [a]"), ""},
		{objectOf("v1", "Service", "", ""), ""},
		{objectOf(kueue, "Workload", "", ""), "Workload"},
		{objectOf(kueue, "Workload", "ownerReferences: [{controller: true}]", ""), ""},
		{objectOf("v1", "Namespace", "annotations: {capsule.clastix.io/a: b}", ""), "capsule.clastix.io/a"},
		{objectOf("v1", "ResourceQuota", "", "gizmo: 1"), "ResourceQuota spec.gizmo"},
		{objectOf("v1", "Namespace", "labels: {notkueue.x-k8s.io/a: b, a: b}", ""), ""},
		{"{apiVersion: config.kueue.x-k8s.io/v9, kind: Configuration}", "Configuration"},
		{queue("gizmo: {}"), "ClusterQueue spec.gizmo"},
		{queue("preemption: {gizmo: 1}"), "ClusterQueue spec.preemption.gizmo"},
		{queue("resourceGroups: [{gizmo: 1}]"), "ClusterQueue spec.resourceGroups.gizmo"},
		{queue("stopPolicy: HoldAndDrain"), "ClusterQueue spec.stopPolicy"},
		{queue("stopPolicy: None, preemption: {withinClusterQueue: ${NEVER}}"), ""},
		{queue("fairSharing: null, admissionChecks: [], cohortName: c"), ""},
		{pyTorch(plain), ""},
		{pyTorch("gizmo: 1, " + plain), "PyTorchJob spec.pytorchReplicaSpecs.*.gizmo"},
		{pyTorch(templateOf("", "schedulerName: other")), "Pod spec.schedulerName"},
		{pyTorch(templateOf("annotations: {volcano.sh/gizmo: a}", "")), "volcano.sh/gizmo"},
		{objectOf("kubeflow.org/v2beta1", "MPIJob", "", "mpiReplicaSpecs: {Worker: {"+plain+"}}"), ""},
		{objectOf("ray.io/v1", "RayJob", "", "submissionMode: SidecarMode"), ""},
		{objectOf("ray.io/v1", "RayJob", "", "submissionMode: Gizmo"), "RayJob spec.submissionMode"},
		{jobSet("alpha.jobset.sigs.k8s.io/exclusive-topology: rack"), ""},
		{jobSet("alpha.jobset.sigs.k8s.io/node-selector: a"), "alpha.jobset.sigs.k8s.io/node-selector"},
		{job(queued, plain), ""},
		{job("", templateOf(queued, "")), ""},
		{job("annotations: {kueue.x-k8s.io/queue-name: q}", plain), "kueue.x-k8s.io/queue-name"},
		{job("", templateOf("annotations: {"+safeToEvict+": 'false'}", "")), ""},
		{job("", templateOf("annotations: {"+safeToEvict+": on-completion}", "")), ""},
		{job("", templateOf("annotations: {"+autoscalerPrefix+"gizmo: 'on'}", "")), autoscalerPrefix + "gizmo"},
		{objectOf("apps/v1", "StatefulSet", "", "replicas: 2, "+plain), ""},
		{objectOf("apps/v1", "StatefulSet", "", "podManagementPolicy: Parallel"), ""},
		{objectOf("v1", "Pod", "", "containers: [{name: c}], schedulerName: other"), "Pod spec.schedulerName"},
		{
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: 'apiVersion: config.kueue.x-k8s.io/'}}",
			"platform's configuration in a ConfigMap",
		},
	} {
		testcheck.Equal(t, c.text, c.want, namesIn(t, Target{Engine: Virtual}, c.text))
	}
}

const safeToEvict = autoscalerPrefix + "safe-to-evict"

func TestALevelDependsOnTheTarget(t *testing.T) {
	const keepsNode = autoscalerPrefix + "scale-down-disabled"
	text := objectOf("policy/v1", "PodDisruptionBudget", "", "") + "\n---\n" +
		objectOf("v1", "Pod", "annotations: {"+keepsNode+": 'true'}", "")
	for target, want := range map[*Target]string{
		{Engine: Plan}:                       "",
		{Engine: Live, RealAutoscaler: true}: "",
		{Engine: Live}:                       keepsNode,
		{Engine: Virtual}:                    "PodDisruptionBudget, " + keepsNode,
	} {
		testcheck.Equal(t, "unplayed", want, namesIn(t, *target, text))
	}
}

func TestATallyCountsObjectsAndWarnsOnce(t *testing.T) {
	queue := func(name string) string {
		return "apiVersion: kueue.x-k8s.io/v1beta2\nkind: Cohort\nmetadata: {name: " + name + "}\n" +
			"spec:\n  gizmo: {weight: 2}\n---\n"
	}
	tally := tallyOf(t, Target{Engine: Plan}, testfiles.One(t, "f.yaml", queue("a")+queue("b")))
	testcheck.Equal(t, "counts", map[string]int{"Cohort spec.gizmo": 2}, tally.Counts)
	testcheck.Equal(t, "warnings", 1, len(tally.Warnings))
	testcheck.Contains(t, "the warning", tally.Warnings[0], "f.yaml:5: spec.gizmo is not simulated", "Cohort a")
}

func TestTheTableHasEveryKindThatIsRead(t *testing.T) {
	read := []platforms.Kind{provisioning.RequestKind, provisioning.BufferKind}
	for _, kind := range source.Kinds() {
		read = append(read, kind.Kind)
	}
	for _, kind := range workload.Kinds() {
		read = append(read, kind.Kind)
	}
	for _, kind := range read {
		for _, version := range kind.Versions {
			listed := rulesOf(kind.GroupVersionKind().GroupKind().WithVersion(version)).kindRows
			if len(listed) != 1 || listed[0].Plan != Simulated {
				t.Errorf("%s of %s: got %d rows, want one that plan simulates", kind.Name, version, len(listed))
			}
		}
	}
}

func TestTheFieldFilesAreReadAndTheirGapsNamed(t *testing.T) {
	dir := testfiles.Shared(t, "field-files")
	for file, want := range map[string]string{
		"kai-limited-queue.yaml":   "Queue spec.resources.gpu.quota",
		"kueue-configuration.yaml": "Configuration integrations.frameworks",
		"sample-hami.yaml":         "request for a part of a GPU through HAMi",
	} {
		if counts := tallyOf(t, Target{Engine: Plan}, filepath.Join(dir, file)).Counts; counts[want] != 1 {
			t.Errorf("%s: got %v, want %q among them", file, counts, want)
		}
	}
}
