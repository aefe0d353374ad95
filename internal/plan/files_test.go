package plan

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

const (
	sharedPool = "{apiVersion: quotamark/v1, kind: Config, profiles: {preset: statcan}, " +
		"nodeGroups: [{name: g, maxSize: 99, node: {resources: {cpu: 4, memory: 64Gi}}}]}"
	roomyQuota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: 100}}}"
)

func workloadOf(kind, spec, resources string) string {
	apiVersion := map[bool]string{true: "batch/v1", false: "apps/v1"}[kind == "Job"]
	return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: w}, spec: {" + spec +
		" template: {spec: {containers: [{name: c, command: ['echo ${HOME}'], resources: {" + resources + "}}]}}}}"
}

func planDocuments(t *testing.T, config string, documents ...string) (*Plan, error) {
	t.Helper()
	stdin := strings.NewReader(strings.Join(documents, "\n---\n"))
	reader := manifest.Reader{Namespace: "a", Vars: map[string]string{"GIVEN": "8"}, Stdin: stdin}
	return planFiles(t, testfiles.One(t, "config.yaml", config), reader, "-")
}

func TestFilesAreReadAsTheClusterWould(t *testing.T) {
	sixPods := workloadOf("Deployment", "replicas: 6,", "requests: {cpu: 2}")
	workspace := "{apiVersion: quota.kubesphere.io/v1alpha2, kind: ResourceQuota, metadata: {name: w}, " +
		"spec: {selector: {team: x}, quota: {hard: {cpu: 2}}}}"
	limitRange := func(limit string) string {
		return "{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [" + limit + "]}}"
	}
	template := func(parameter string) string {
		return `{apiVersion: template.openshift.io/v1, kind: Template, parameters: [` + parameter + `],
			objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {cpu: "${CORES}"}}}]}`
	}
	for name, c := range map[string]struct {
		documents []string
		headroom  int
		text      string
	}{
		"a Deployment stands for its pods": {[]string{roomyQuota, sixPods}, 3, "6 pods in a (w-0): node on its way"},
		"unless it has a status": {[]string{
			roomyQuota, strings.TrimSuffix(sixPods, "}") + ", status: {replicas: 6}}",
		}, 0, "Deployment a/w has a status, so it stands for no new pod, and the files have no pods"},
		"a RayJob may have no pod": {[]string{
			roomyQuota, "{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: r}, spec: {submissionMode: HTTPMode}}",
		}, 0, ""},
		"a container anywhere gets a warning": {[]string{
			roomyQuota, "{apiVersion: x.io/v1, kind: Flow, metadata: {name: f}, spec: {steps: [{run: {image: i}}]}}",
		}, 0, "Flow of x.io/v1 is not simulated, so its pods are not counted"},
		"as does an order of Jobs": {[]string{
			roomyQuota, `{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: s},
				spec: {replicatedJobs: [{dependsOn: [{name: first, status: Complete}],
				template: {spec: {template: {spec: {containers: [{name: c}]}}}}}]}}`,
		}, 1, "spec.replicatedJobs.dependsOn.status is not simulated"},
		"and a RayCluster that scales itself": {[]string{
			roomyQuota, `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: r}, spec: {
				enableInTreeAutoscaling: true, headGroupSpec: {template: {spec: {containers: [{name: c}]}}}}}`,
		}, 1, "spec.enableInTreeAutoscaling is not simulated"},
		"and an elastic job": {[]string{
			roomyQuota, `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: p}, spec: {
				elasticPolicy: {minReplicas: 1, maxReplicas: 2, maxRestarts: 3},
				pytorchReplicaSpecs: {Worker: {template: {spec: {containers: [{name: c}]}}}}}}`,
		}, 1, "spec.elasticPolicy.minReplicas is not simulated"},
		"and gang scheduling": {[]string{
			roomyQuota, `{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: p}, spec: {
				runPolicy: {schedulingPolicy: {minAvailable: 1}},
				pytorchReplicaSpecs: {Worker: {template: {spec: {containers: [{name: c}]}}}}}}`,
		}, 1, "spec.runPolicy.schedulingPolicy is not simulated"},
		"a Job starts what it needs": {[]string{
			roomyQuota, workloadOf("Job", "parallelism: 9, completions: 2,", "requests: {cpu: 4}"),
		}, 2, ""},
		"a request defaults to its limit": {[]string{
			roomyQuota, workloadOf("StatefulSet", "replicas: 3,", "limits: {cpu: 3}"),
		}, 3, ""},
		"a LimitRange fills the rest, wherever it stands": {[]string{
			roomyQuota, workloadOf("ReplicaSet", "replicas: 4,", ""),
			limitRange("{type: Container, default: {cpu: 2}}"),
		}, 2, ""},
		"and refuses what is past its max": {[]string{
			roomyQuota, sixPods, limitRange("{type: Container, max: {cpu: 1}}"),
		}, 0, "LimitRange l: maximum cpu usage per Container is 1"},
		"or past its max for a pod": {[]string{
			roomyQuota, sixPods, limitRange("{type: Pod, max: {cpu: 1}}"),
		}, 0, "maximum cpu usage per Pod is 1"},
		"or above its default limit": {[]string{
			roomyQuota, sixPods, limitRange("{type: Container, default: {cpu: 500m}}"),
		}, 0, "requests 2 cpu, above its limit of 500m"},
		"a claim's annotation goes over the default class": {[]string{
			roomyQuota,
			strings.Replace(sixPods, "containers:",
				"volumes: [{name: v, persistentVolumeClaim: {claimName: c}}], containers:", 1),
			"{apiVersion: v1, kind: PersistentVolumeClaim, " +
				"metadata: {name: c, annotations: {volume.beta.kubernetes.io/storage-class: lazy}}}",
			"{apiVersion: storage.k8s.io/v1, kind: StorageClass, " +
				"metadata: {name: lazy}, volumeBindingMode: WaitForFirstConsumer}",
			"{apiVersion: storage.k8s.io/v1, kind: StorageClass, " +
				"metadata: {name: eager, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}",
		}, 3, ""},
		"a default PriorityClass applies": {[]string{
			roomyQuota, sixPods,
			"{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, " +
				"metadata: {name: spare}, value: -20, globalDefault: true}",
		}, 0, "priority is below -10"},
		"a Template has its defaults": {[]string{
			template("{name: CORES, value: 4}"), sixPods,
		}, 1, "4 pods in a (w-2): rejected at admission"},
		"a variable goes over them": {[]string{
			strings.ReplaceAll(template("{name: CORES, value: 4}"), "CORES", "GIVEN"), sixPods,
		}, 2, ""},
		"a Profile is its quotas": {[]string{
			"{apiVersion: kubeflow.org/v1, kind: Profile, metadata: {name: a, labels: {quotas.statcan.gc.ca/pods: 4}}}",
			sixPods,
		}, 0, "rejected at admission: quota a/quotas: it must specify limits.cpu"},
		"an Experiment is its suggestion and its parallel trials": {[]string{
			roomyQuota,
			`{apiVersion: kubeflow.org/v1beta1, kind: Experiment, metadata: {name: e}, spec: {
				nasConfig: {}, trialTemplate: {trialSpec: ` + workloadOf("Job", "", "limits: {cpu: 2}") + "}}}",
		}, 3, "4 pods in a"},
		"an add-on's DaemonSet takes its share": {[]string{
			roomyQuota, sixPods, workloadOf("DaemonSet", "", ""),
			"{apiVersion: v1, kind: Node, metadata: {name: other}}",
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: m},
				data: {rules: '{"c": {"requests": {"cpu": {"step": "1", "nodesPerStep": 1}}}}'}}`,
			`{apiVersion: apps/v1, kind: Deployment, metadata: {name: addon}, spec: {template: {spec: {
				volumes: [{name: v, configMap: {name: m}}],
				containers: [{name: c, args: [--target, DAEMONSET/w, --config-file=/etc/rules],
					volumeMounts: [{name: v, mountPath: /etc}]}]}}}}`,
		}, 6, ""},
		"unless that would pass its limit": {[]string{
			roomyQuota, workloadOf("ReplicaSet", "replicas: 6,", "limits: {cpu: 2}"),
			`{apiVersion: apps/v1, kind: Deployment, metadata: {name: addon}, spec: {template: {spec: {
				containers: [{name: c, args: [--target=replicaset/w,
					'--default-config={"c": {"requests": {"cpu": {"base": "3"}}}}']}]}}}}`,
		}, 3, "ReplicaSet a/w keeps its size"},
		"a field in the wrong place gets a warning": {[]string{
			"{apiVersion: quota.openshift.io/v1, kind: ClusterResourceQuota, metadata: {name: q}, " +
				"spec: {scopes: [Terminating], quota: {hard: {pods: 1}}}}",
		}, 0, `spec.scopes: unknown field here, so it has no effect; it belongs under "quota"`},
		"a cluster quota that selects nothing gets a warning": {[]string{
			workspace,
		}, 0, "in the files limit nothing: w"},
		"as does a namespace whose labels are not given": {[]string{
			workspace, sixPods,
		}, 3, "no Namespace object with their labels: a\n"},
		"a scope that Kubernetes refuses gets a warning": {[]string{
			strings.Replace(roomyQuota, "hard: {pods: 100}", "hard: {cpu: 2}, scopes: [BestEffort]", 1), sixPods,
		}, 3, "spec.scopes[0]: Kubernetes refuses the scope BestEffort beside the key cpu"},
		"a wrong apiVersion gets a warning": {[]string{
			roomyQuota, strings.Replace(sixPods, "apps/v1", "extensions/v1beta1", 1),
		}, 0, "Deployment is skipped under extensions/v1beta1; write apps/v1"},
		"many warnings do not hide one about a Profile": {[]string{
			strings.Repeat(
				"{apiVersion: v1, kind: Pod, metadata: {generateName: p}, spec: {fromTheFuture: 1}}\n---\n", 60),
			"{apiVersion: kubeflow.org/v1, kind: Profile, metadata: {name: b}, " +
				"spec: {resourceQuotaSpec: {requests.cpu: 8}}}",
		}, 1, "spec.resourceQuotaSpec"},
		"an empty export gets a warning": {nil, 99, "the files hold no object"},
		"a quota of another kind is not skipped in silence": {[]string{
			strings.Replace(roomyQuota, "ResourceQuota", "Quota", 1),
		}, 99, "its limits are not enforced"},
		"other kinds are listed": {[]string{
			"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: '${UNSET}'}}",
		}, 99, "Secret (1)"},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := planDocuments(t, sharedPool, c.documents...)
			if err != nil {
				t.Fatal(err)
			}
			testcheck.Equal(t, "headroom", c.headroom, p.Groups[0].Headroom)
			testcheck.Contains(t, "the plan", p.Text(), c.text)
		})
	}
}

func TestTheReasonNamesThePluginThatWouldHelp(t *testing.T) {
	config := strings.Replace(sharedPool, "resources: {",
		"taints: [{key: x.io/gpu, effect: NoSchedule}], resources: {x.io/gpu: 1, ", 1)
	for resources, hints := range map[string]int{"limits: {x.io/gpu: 1}": 1, "limits: {cpu: 1}": 0} {
		p, err := planDocuments(t, config, workloadOf("Deployment", "", resources))
		testcheck.NoError(t, err)
		testcheck.Equal(t, "hints for "+resources, hints, strings.Count(p.Text(), "extendedResourceToleration"))
	}
}

func TestCorrectFilesGetNoWarning(t *testing.T) {
	p, err := planDocuments(t, sharedPool, workloadOf("Deployment", "", ""),
		"{apiVersion: quota.kubesphere.io/v1alpha2, kind: ResourceQuota, metadata: {name: w}, "+
			"spec: {selector: {kubernetes.io/metadata.name: a}, quota: {hard: {pods: 2}}}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: has-no-pods}}",
		"{apiVersion: storage.example.com/v1, kind: Node, metadata: {name: namesake}}")
	testcheck.NoError(t, err)
	testcheck.Equal(t, "warnings", nil, p.Warnings)
}

func TestATenantThatIsBeingDeletedGetsNothing(t *testing.T) {
	p, err := planDocuments(t, strings.Replace(sharedPool, "maxSize:", "tenant: {namespace: a}, maxSize:", 1),
		"{apiVersion: v1, kind: Namespace, metadata: {name: a, deletionTimestamp: '2026-01-01T00:00:00Z'}}")
	testcheck.NoError(t, err)
	testcheck.Equal(t, "headroom", 0, p.Groups[0].Headroom)
}

func TestAnUnknownFieldFromAClusterIsOnlyAWarning(t *testing.T) {
	pod := "{apiVersion: v1, kind: Pod, metadata: {name: p, uid: u}, spec: {nodeNames: [a], containers: [{name: c}]}}"
	p, err := planDocuments(t, sharedPool, pod)
	testcheck.NoError(t, err)
	testcheck.Contains(t, "the warnings", strings.Join(p.Warnings, "\n"), "spec.nodeNames: unknown field")
	_, err = planDocuments(t, sharedPool, strings.Replace(pod, ", uid: u", "", 1))
	testfiles.WantError(t, err, `did you mean "nodeName"`)
}

func TestAnUnknownFieldDoesNotHideAnOwner(t *testing.T) {
	p, err := planDocuments(t, sharedPool, "{apiVersion: kueue.x-k8s.io/v1beta1, kind: Workload, "+
		"metadata: {name: w, uid: u, ownerReferences: [{kind: Job, name: j, controller: true, fromTheFuture: 1}]}, "+
		"spec: {podSets: [{template: {spec: {containers: [{image: i}]}}}]}}")
	testcheck.NoError(t, err)
	testcheck.Equal(t, "kinds that are not simulated", 0, len(p.Unplayed))
}

func TestBadFiles(t *testing.T) {
	quota := func(old, changed string) string { return strings.Replace(roomyQuota, old, changed, 1) }
	for _, c := range []struct{ document, want string }{
		{quota("100", "${UNSET}"), "spec.hard.pods: variable UNSET is not set"},
		{quota("pods: 100", "memory: 16GB"), `spec.hard.memory: "16GB" is not a quantity; write 16Gi`},
		{quota("pods: 100", "pods: 1,\n pods: 2"), `:2: spec.hard: duplicate key "pods", first given on line 1`},
		{quota("hard", "hrad"), `spec.hrad: unknown field; did you mean "hard"`},
		{quota("ResourceQuota", "ResourceQouta"), "did you mean ResourceQuota"},
		{quota("v1", "v2"), "cannot be read; write v1"},
		{quota("hard:", "scopes: [Bogus], hard:"), `spec.scopes[0]: "Bogus" is not a scope`},
		{quota("name: q", ""), "metadata.name: is required"},
		{
			roomyQuota + "\n---\n" + quota("100", "5"),
			":3: ResourceQuota a/q is given twice with different content, first at standard input:1",
		},
		{workloadOf("Deploymnet", "", ""), "did you mean Deployment"},
		{dumpOf(cleanWork) + dumpOf(cleanQuota), "or put --- between two objects"},
		{largeDump(cleanQuota) + dumpOf(cleanQuota), "put --- between two lists"},
		{quota("pods: 100", "pods: 010"), "may be read as octal"},
		{quota("pods: 100", "cpu8: 1, cpu${GIVEN}: 2"), `duplicate key "cpu8"`},
		{
			quota("hard:", "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: in}]}, hard:"),
			"operator: want In, NotIn",
		},
		{
			"{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: r}, spec: {headGroupSpec: {template: " +
				"{spec: {containers: [{resources: {limits: {memory: 2GB}}}]}}}}}",
			`spec.headGroupSpec.template.spec.containers[0].resources.limits.memory: "2GB" is not a quantity`,
		},
		{"{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: t}}", "spec.tfReplicaSpecs: is required"},
		{"just some words", "want a Kubernetes object"},
		{
			"{apiVersion: v1, kind: Template, objects: [], parameters: [{name: SPACE, required: true}]}",
			"variable SPACE is not set",
		},
		{
			"{apiVersion: kubeflow.org/v1, kind: Profile, " +
				"metadata: {name: a, labels: {quotas.statcan.gc.ca/gpu: many}}}",
			`metadata.labels[quotas.statcan.gc.ca/gpu]: "many" is not a quantity`,
		},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := planDocuments(t, sharedPool, c.document)
			testfiles.WantError(t, err, "standard input:", c.want)
		})
	}
}

func TestEverySampleIsReadUnchanged(t *testing.T) {
	config, read := testfiles.One(t, "config.yaml", sharedPool), 0
	check := func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) != ".yaml" || strings.Contains(path, "kubemark") {
			return err
		}
		read++
		p, err := planFiles(t, config, manifest.Reader{Vars: map[string]string{"SPACE_NAME": "team"}}, path)
		if err != nil {
			return err
		}
		if filepath.Base(path) == "cluster-quota.yaml" {
			testcheck.Contains(t, path, p.Text(), "unknown field")
		} else {
			testcheck.Lacks(t, path, p.Text(), "unknown field")
		}
		testcheck.Lacks(t, path, p.Text(), "no trial")
		isWorkload := strings.Contains(path, "workloads") || strings.Contains(filepath.Base(path), "sample")
		if isWorkload && len(p.Waiting)+len(p.Unplayed) == 0 {
			t.Errorf("%s: got no pod and no warning, want one of them", path)
		}
		return nil
	}
	err := errors.Join(
		filepath.WalkDir(testfiles.Shared(t, "samples"), check),
		filepath.WalkDir(testfiles.Shared(t, "more-samples"), check),
	)
	if err != nil || read == 0 {
		t.Errorf("read %d files with error %v, want at least one and no error", read, err)
	}
}
