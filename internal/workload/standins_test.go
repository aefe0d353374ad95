package workload

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// timedPod returns a pod template with a run time.
func timedPod(runTime string) string {
	return podTemplate("annotations: {"+RunTimeAnnotation+": "+runTime+"}", "")
}

func TestStandInsMarkThePodsOfAGang(t *testing.T) {
	for name, c := range map[string]struct {
		kind, spec string
		// want has the gang and its size, on the pods of each Job.
		want []string
	}{
		"a training job is a gang": {"PyTorchJob", masterAndWorkers, []string{"u:4", "u:4"}},
		"a RayCluster is not":      {"RayCluster", "headGroupSpec: {template: POD}", []string{":"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := mustParse(t, c.kind, "uid: u", c.spec)
			var got []string
			for _, job := range StandIns(w, true) {
				pod := job.Spec.Template
				got = append(got, pod.Labels[GangLabel]+":"+pod.Annotations[GangSizeAnnotation])
			}
			testcheck.Equal(t, "gangs and sizes", c.want, got)
			testcheck.Equal(t, "the gang on the workload's own template", "", w.PodSets[0].Template.Labels[GangLabel])
		})
	}
}

func TestStandInsInheritTheFirstRunTime(t *testing.T) {
	for name, c := range map[string]struct {
		chief, worker, ps string
		want              []string
	}{
		"no pod has one":      {"POD", "POD", "POD", []string{"", "", ""}},
		"a later pod has one": {"POD", timedPod("5m"), "POD", []string{"5m", "5m", "5m"}},
		"a pod keeps its own": {timedPod("1m"), timedPod("5m"), "POD", []string{"1m", "5m", "1m"}},
	} {
		t.Run(name, func(t *testing.T) {
			spec := "tfReplicaSpecs: {Chief: {template: " + c.chief + "}, Worker: {template: " + c.worker + "}, " +
				"PS: {template: " + c.ps + "}}"
			var got []string
			for _, job := range StandIns(mustParse(t, "TFJob", "", spec), true) {
				got = append(got, job.Spec.Template.Annotations[RunTimeAnnotation])
			}
			testcheck.Equal(t, "run times of the chief, the worker and the PS", c.want, got)
		})
	}
}

func TestStandInsOfAServiceNeverEnd(t *testing.T) {
	for kind, spec := range map[string]string{
		"RayCluster":      "headGroupSpec: {template: " + timedPod("5m") + "}",
		"LeaderWorkerSet": "leaderWorkerTemplate: {workerTemplate: POD}",
	} {
		t.Run(kind, func(t *testing.T) {
			job := StandIns(mustParse(t, kind, "", spec), true)[0].Spec
			testcheck.Equal(t, "run time", Forever, job.Template.Annotations[RunTimeAnnotation])
			testcheck.Equal(t, "parallelism", new(int32(1)), job.Parallelism)
			testcheck.Equal(t, "completions", (*int32)(nil), job.Completions)
			testcheck.Equal(t, "backoffLimit", new(int32(math.MaxInt32)), job.BackoffLimit)
		})
	}
}

func TestStandInsTurnClaimTemplatesIntoEphemeralVolumes(t *testing.T) {
	const spec = "leaderWorkerTemplate: {size: 2, workerTemplate: POD, " +
		"volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: fast}}]}"
	var got []string
	for _, job := range StandIns(mustParse(t, "LeaderWorkerSet", "", spec), true) {
		for _, volume := range job.Spec.Template.Spec.Volumes {
			got = append(got, job.Name+":"+volume.Name+":"+*volume.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName)
		}
	}
	testcheck.Equal(t, "Jobs, volumes and classes", []string{"w-0-leader:data:fast", "w-0:data:fast"}, got)
}

func TestAClaimTemplateReplacesTheVolumeOfItsName(t *testing.T) {
	placeholder := corev1.Volume{Name: "data"}
	claimed := corev1.Volume{Name: "data"}
	claimed.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-db-0"}
	given := []corev1.Volume{placeholder, {Name: "logs"}}
	testcheck.Equal(t, "volumes", []corev1.Volume{{Name: "logs"}, claimed}, WithVolume(given, claimed))
	testcheck.Equal(t, "the template's first volume", placeholder, given[0])
}
