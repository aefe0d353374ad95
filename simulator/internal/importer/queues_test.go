package importer

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/quotaguard"
)

// partlyRunning is a Job of four pods of 2 cores, of which one runs, as its scheduler has left them.
func partlyRunning(scheduler, podMetadata string) (documents []string) {
	spec := "schedulerName: " + scheduler + ", containers: [{name: c, resources: {requests: {cpu: 2}}}]"
	for i, node := range []string{"n", "''", "''", "''"} {
		status := "phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]"
		if i == 0 {
			status = "phase: Running"
		}
		documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: p%d, uid: p%[1]d, %s,
  ownerReferences: [{kind: Job, name: j, controller: true}]}, spec: {nodeName: %s, %s}, status: {%s}}`,
			i, podMetadata, node, spec, status))
	}
	return append(documents, nodeOf("n", "cloud.google.com/gke-nodepool: main", ""),
		"{apiVersion: batch/v1, kind: Job, metadata: {name: j, uid: j}, status: {active: 4}, "+
			"spec: {parallelism: 4, template: {spec: {"+spec+"}}}}")
}

func TestAPlanOfTheImportedFilesAgreesWithOneOfTheDump(t *testing.T) {
	volcano := func(name, more string) string {
		return "{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: " + name + "}, " +
			"spec: {capability: {cpu: 4}}" + more + "}"
	}
	const kai = "{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: q}, " +
		"spec: {resources: {cpu: {limit: 4000}, gpu: {limit: -1}, memory: {limit: -1}}}}"
	const podGroup = "{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: g}, " +
		"spec: {queue: q}}"
	podGroupForEachPod := append(partlyRunning("kai-scheduler", "annotations: {pod-group-name: OWN}"), kai)
	for i := range 4 {
		name := fmt.Sprint("g", i)
		podGroupForEachPod[i] = strings.Replace(podGroupForEachPod[i], "OWN", name, 1)
		podGroupForEachPod = append(podGroupForEachPod,
			"{apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, metadata: {name: "+name+"}, spec: {queue: q}}")
	}
	for name, documents := range map[string][]string{
		"a PodGroup": append(partlyRunning("volcano", "annotations: {scheduling.k8s.io/group-name: g}"),
			kai, volcano("q", ""), podGroup),
		"a PodGroup for each pod": podGroupForEachPod,
		"the default queue":       append(partlyRunning("volcano", "labels: {}"), volcano("default", "")),
		"a label on the pods alone": append(partlyRunning("kai-scheduler", "labels: {kai.scheduler/queue: q}"),
			volcano("q", ", status: {state: Closed}"), kai),
	} {
		s, text := imported(t, documents...)
		testcheck.Contains(t, name, text, "timers: stock", "parallelism: 1", "running: {min: 1}")
		dump := testfiles.One(t, "dump.yaml", strings.Join(documents, "\n---\n"))
		for _, path := range []string{dump, filepath.Dir(s.Path)} {
			p, err := plan.Files(s.Config, manifest.Reader{}, []string{path})
			testcheck.NoError(t, err)
			isWithinQuota := func(w display.Waiting) bool { return w.Reason != quotaguard.OverQuota }
			testcheck.Equal(t, name+": pods over quota in "+path, 2, len(slices.DeleteFunc(p.Waiting, isWithinQuota)))
		}
	}
}

func TestACopyHasWhatAffectsARunAndNoFreeText(t *testing.T) {
	_, text := imported(t, nodeOf("n", "x: y", ""),
		`{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: t, annotations: {
    kueue.x-k8s.io/job-min-parallelism: '2', kueue.x-k8s.io/role-hash: w, kubeflow.org/headers: hush}},
  spec: {gizmo: {token: hush}, elasticPolicy: {minReplicas: 1, maxReplicas: 3, rdzvConf: [{key: hush}]},
    pytorchReplicaSpecs: {Worker: {template: {spec: {containers: [{name: c}],
      volumes: [{name: scratch, emptyDir: {}}, {name: host, hostPath: {path: /hush}}]}}}}}}`,
		`{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: q},
  spec: {weight: 3, extendClusters: [{name: hush}]}, status: {state: Closed, reservation: {nodes: [hush]}}}`)
	testcheck.Contains(t, "the files", text, `job-min-parallelism: "2"`, "kubeflow.org/headers: omitted",
		"maxReplicas: 3", "emptyDir: {}", "hostPath:", "weight: 3", "state: Closed",
		"PyTorchJob spec.gizmo (1)")
	testcheck.Lacks(t, "the files", text, "hush")
}

func TestAPlanReportsWhatAnImportLeftOut(t *testing.T) {
	s, _ := imported(t, nodeOf("n", "x: y", ""),
		"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}}",
		"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: b}}")
	p, err := plan.Files(s.Config, manifest.Reader{}, []string{filepath.Dir(s.Path)})
	testcheck.NoError(t, err)
	testcheck.Equal(t, "unplayed", map[string]int{"HorizontalPodAutoscaler": 2}, p.Unplayed)
}
