package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/katib"
	"github.com/quotamark/quotamark/simulator/internal/live/process/controlplane"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// simulateAndKeep runs a scenario to its end, and returns a world in its cluster, which stays up.
func simulateAndKeep(t *testing.T, scenario string, flags ...string) (*simulation, *world) {
	t.Helper()
	run := simulate(t, scenario, append(flags, "--keep")...)
	run.awaitOutput("stays up")
	return run, run.world()
}

// world reaches the cluster of a simulation that is running.
func (s *simulation) world() *world {
	plane := &controlplane.ControlPlane{Kubeconfig: filepath.Join(s.out, "kubeconfig")}
	plane.Config = must(clientcmd.BuildConfigFromFlags("", plane.Kubeconfig))
	plane.Config.QPS, plane.Config.ContentType = -1, runtime.ContentTypeProtobuf
	c := &cluster{
		ControlPlane: plane,
		client:       kubernetes.NewForConfigOrDie(plane.Config),
		dynamic:      dynamic.NewForConfigOrDie(plane.Config),
	}
	return c.bare(s.t)
}

// release ends a run that was started with --keep, and wants it to have passed.
func (s *simulation) release() *report.Report {
	s.t.Helper()
	check(s.t, s.Process.Signal(os.Interrupt))
	return s.report(0)
}

// field reads an object of a custom kind, as text.
func (w *world) field(kind platforms.Kind, namespace, name string, path ...string) string {
	objects := w.dynamic.Resource(kind.Resource()).Namespace(namespace)
	object, err := objects.Get(w.t.Context(), w.expand(name), metav1.GetOptions{})
	if err != nil {
		return err.Error()
	}
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	if conditions, ok := value.([]any); ok && path[len(path)-1] == "conditions" {
		var states []string
		for _, condition := range conditions {
			if c := condition.(map[string]any); c["status"] == "True" {
				states = append(states, fmt.Sprint(c["type"]))
			}
		}
		return strings.Join(states, " ")
	}
	return fmt.Sprint(value)
}

func TestKatibOnAProfile(t *testing.T) {
	t.Parallel()
	run, w := simulateAndKeep(t, example(t, "katib"))
	const ns = "forecasting"
	status := func(kind platforms.Kind, field string) string { return w.field(kind, ns, "horizon", "status", field) }
	equal(t, "the Experiment", "Created Succeeded", status(katib.Experiment, "conditions"))
	equal(t, "its trials", "12", status(katib.Experiment, "trialsSucceeded"))
	equal(t, "the Suggestion", "Created DeploymentReady Succeeded", status(katib.Suggestion, "conditions"))
	deployments := must(w.client.AppsV1().Deployments(ns).List(t.Context(), metav1.ListOptions{}))
	equal(t, "Deployments", 0, len(deployments.Items))
	services := must(w.client.CoreV1().Services(ns).List(t.Context(), metav1.ListOptions{}))
	equal(t, "Services", 0, len(services.Items))

	w.apply(`{apiVersion: kubeflow.org/v1beta1, kind: Experiment, metadata: {name: bad},
  spec: {parameters: [{name: p, parameterType: int, feasibleSpace: {min: 2, max: 1}}]}}`)
	eventually(t, "a Suggestion for a bad space", "Created Failed", func() string {
		return w.field(katib.Suggestion, w.name, "bad", "status", "conditions")
	})

	quotas := w.client.CoreV1().ResourceQuotas(ns)
	gpus := func() string {
		quota, _ := quotas.Get(t.Context(), "quotas", metav1.GetOptions{})
		limit := quota.Spec.Hard.Name("requests.nvidia.com/gpu", "")
		return fmt.Sprint(limit, " of ", len(quota.Spec.Hard), " keys, owners ", len(quota.OwnerReferences))
	}
	edit := []byte(`{"spec":{"hard":{"requests.nvidia.com/gpu":"99","secrets":"1"}}}`)
	must(quotas.Patch(t.Context(), "quotas", types.MergePatchType, edit, metav1.PatchOptions{}))
	eventually(t, "an edited quota", "4 of 9 keys, owners 1", gpus)
	w.apply(`{apiVersion: kubeflow.org/v1, kind: Profile,
  metadata: {name: forecasting, labels: {quotas.statcan.gc.ca/gpu: many}}}`)
	eventually(t, "Events about the label", 1, func() int {
		byReason := metav1.ListOptions{FieldSelector: "reason=InvalidQuotaLabel"}
		return len(must(w.client.CoreV1().Events("").List(t.Context(), byReason)).Items)
	})
	check(t, quotas.Delete(t.Context(), "quotas", metav1.DeleteOptions{}))
	eventually(t, "a deleted quota, under a bad label", "4 of 9 keys, owners 1", gpus)

	r := run.release()
	equal(t, "peak and final nodes", [2]int{2, 0}, [2]int{r.PeakNodes, r.Groups[0].FinalNodes})
	if waiting := r.Tenants[0].PeakWaiting; waiting[string(quotaguard.RejectedAtAdmission)] <= 0 {
		t.Errorf("peak waiting pods: got %v, want some for the reason %q", waiting, quotaguard.RejectedAtAdmission)
	}
}

func TestTheGuardHoldsWithAdmissionOff(t *testing.T) {
	for kind, reason := range map[string]quotaguard.Reason{
		"dedicated": quotaguard.QuotaCeiling,
		"shared":    quotaguard.OverQuota,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := simulate(t, example(t, "workspace/"+kind+".yaml")).report(0)
			workspace := r.Tenants[0]
			equal(t, "peak nodes and waiting pods", [2]int{3, 12}, [2]int{r.PeakNodes, len(workspace.Waiting)})
			equal(t, "the reason", reason, workspace.Waiting[0].Reason)
			limit := workspace.Limits[0]
			equal(t, "peak use", "research 36 of 12", workspace.Name+" "+limit.PeakUsed+" of "+limit.Limit)
			warnings := strings.Join(r.Warnings, "\n")
			if kind == "shared" {
				testcheck.Contains(t, "the warnings", warnings, "pods exist over")
			} else {
				testcheck.Lacks(t, "the warnings", warnings, "pods exist over")
			}
		})
	}
}

func TestClusterQuotas(t *testing.T) {
	t.Parallel()
	run, w := simulateAndKeep(t, example(t, "workspace/dedicated.yaml"),
		"--var", "ADMISSION=true", "--var", "PENDING=0")
	kubeSphere, openShift := crds.ClusterQuotas()[0], crds.ClusterQuotas()[1]
	equal(t, "the total", "map[requests.cpu:12]", w.field(kubeSphere, "", "research", "status", "total", "used"))
	owners := w.field(kubeSphere, "", "research", "metadata", "ownerReferences")
	testcheck.Contains(t, "the quota's owners", owners, "kind:Workspace")

	service := func(name string) error {
		_, err := w.client.CoreV1().Services(w.name).Create(t.Context(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
		}, metav1.CreateOptions{})
		return err
	}
	w.apply(namespace("@", "team: x"),
		`{apiVersion: quota.openshift.io/v1, kind: ClusterResourceQuota, metadata: {name: @},
  spec: {selector: {labels: {matchLabels: {team: x}}}, quota: {hard: {services: 1, requests.storage: 5Gi}}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}`)
	check(t, service("one"))
	usage := func() string { return w.field(openShift, "", "@", "status", "namespaces") }
	want := w.expand("[map[namespace:@ status:map[hard:map[requests.storage:5Gi services:1] " +
		"used:map[requests.storage:2Gi services:1]]]]")
	eventually(t, "each namespace's use", want, usage)
	testfiles.WantError(t, service("two"),
		"exceeded quota", "requested: services=1, used: services=1, limited: services=1")
	w.apply(namespace("@", "team: z"))
	eventually(t, "after the namespace has left", "[]", usage)
	run.release()
}

func TestAProportionalAddon(t *testing.T) {
	t.Parallel()
	run, w := simulateAndKeep(t, example(t, "addon"), "--var", "DRY_RUN=true")
	request := func(namespace string) func() string {
		return func() string {
			agent := must(w.client.AppsV1().DaemonSets(namespace).Get(t.Context(), "agent", metav1.GetOptions{}))
			return agent.Spec.Template.Spec.Containers[0].Resources.Requests.Cpu().String()
		}
	}
	w.apply(strings.ReplaceAll(string(must(os.ReadFile(example(t, "addon/agent.yaml")))), "${DRY_RUN}", "false"))
	eventually(t, "the request", "42m", request(w.name))
	equal(t, "the request under --dry-run", "0", request("monitoring")())
	run.release()
}

func TestJobsEnd(t *testing.T) {
	t.Parallel()
	r := simulate(t, scenario(t, "{name: pool, maxSize: 2}", `
runTime: 1h
steps:
- apply: [job.yaml]
- expect: {namespace: batch, succeeded: 3, running: 0}
  for: 2s`, map[string]string{"job.yaml": `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: batch},
  spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: example.com/v1, kind: Notebook, metadata: {name: unknown}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: job, namespace: batch},
 spec: {completions: 3, parallelism: 2, template: {
  metadata: {annotations: {quotamark/run-time: 1s}},
  spec: {restartPolicy: Never, serviceAccountName: runner,
    volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],
    initContainers: [{name: first, image: none}, {name: sidecar, image: none, restartPolicy: Always}],
    containers: [{name: main, image: none, volumeMounts: [{name: data, mountPath: /data}]}]}}}}`})).report(0)
	equal(t, "created", "Namespace batch, ServiceAccount batch/runner", strings.Join(r.Created, ", "))
	if len(r.Skipped) != 1 || !strings.Contains(r.Skipped[0], "Notebook unknown") {
		t.Errorf("skipped %q, want only Notebook unknown", r.Skipped)
	}
}

// The Job's second pod starts only once the first has ended, and mounts the same PersistentVolume.
func TestAHollowKubeletMountsEachKindOfVolume(t *testing.T) {
	t.Parallel()
	simulate(t, scenario(t, "{name: pool, backend: kubemark, maxSize: 1}", `
runTime: 1s
steps:
- apply: [job.yaml]
- expect: {namespace: batch, succeeded: 2, running: 0}`, map[string]string{"job.yaml": `
{apiVersion: v1, kind: PersistentVolume, metadata: {name: datasets},
  spec: {accessModes: [ReadWriteMany], capacity: {storage: 1Ti}, mountOptions: [flock],
    csi: {driver: files.example.com, volumeHandle: datasets}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: datasets, namespace: batch},
  spec: {accessModes: [ReadWriteMany], storageClassName: "", volumeName: datasets,
    resources: {requests: {storage: 1Ti}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: job, namespace: batch},
 spec: {completions: 2, template: {spec: {restartPolicy: Never,
    volumes: [
      {name: datasets, persistentVolumeClaim: {claimName: datasets}},
      {name: secrets, csi: {driver: secrets.example.com}},
      {name: model, image: {reference: model}},
      {name: scratch, emptyDir: {}}],
    containers: [{name: main, image: none, volumeMounts: [
      {name: datasets, mountPath: /datasets},
      {name: secrets, mountPath: /secrets},
      {name: model, mountPath: /model},
      {name: scratch, mountPath: /scratch, subPath: main}]}]}}}}`})).report(0)
}

func TestARunInWhichNoPodRanFails(t *testing.T) {
	t.Parallel()
	simulate(t, scenario(t, "{name: pool, maxSize: 2}", "steps: [{apply: [big.yaml]}, {expect: {pending: 1}, for: 1s}]",
		map[string]string{"big.yaml": deployment("big", 1, "cpu: 64")}),
	).report(1, "no workload pod ever ran", "fits no group: it needs 64 cpu, and a new node of group pool has 1 free")
}

func TestEverySampleRuns(t *testing.T) {
	t.Parallel()
	body := strings.ReplaceAll(`
runTime: 1s
vars: {SPACE_NAME: team}
steps:
- apply: [@/profiles/profile-v1-empty-quota.yaml, @/profiles/profile-v1-no-quota.yaml, @/openshift, @/cpva, @/katib]
- apply: [@/profiles/profile-v1beta1-quota.yaml]
- {apply: [@/quotas], in: [limited]}
# 12 trials of 1 pod in three Experiments, 12 of 2 pods in one, and 1 in the last
- {expect: {namespace: kubeflow, succeeded: 61, running: 1}, within: 5m}
- expect: {namespace: kube-system, running: 3}`, "@", testfiles.Shared(t, "samples"))
	run, w := simulateAndKeep(t, scenario(t, `{name: pool, minSize: 2, maxSize: 2, node: {
  resources: {cpu: 16, memory: 64Gi}, gpu: {type: t4, count: 1},
  labels: {projectcalico.org/ds-ready: "true"}}}`, body, nil))
	calico := must(w.client.AppsV1().DaemonSets("kube-system").Get(t.Context(), "calico-node", metav1.GetOptions{}))
	equal(t, "calico's request", "100m", calico.Spec.Template.Spec.Containers[0].Resources.Requests.Cpu().String())
	quotas := w.client.CoreV1().ResourceQuotas("test-user-profile")
	profileQuota := must(quotas.Get(t.Context(), "kf-resource-quota", metav1.GetOptions{}))
	equal(t, "keys of the Profile's quota", 5, len(profileQuota.Spec.Hard))
	r := run.release()
	testcheck.Contains(t, "the warnings", strings.Join(r.Warnings, "\n"), "spec.scopes: unknown field here")
	if len(r.Skipped) != 2 {
		t.Errorf("skipped %q, want only the 2 Idlers", r.Skipped)
	}
}
