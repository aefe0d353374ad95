package workload

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

// controlledBy returns the owner references of an object whose controller has the UID "owner".
func controlledBy(apiVersion, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, UID: "owner", Controller: new(true)}}
}

func TestRunTime(t *testing.T) {
	hour := &metav1.Duration{Duration: time.Hour}
	job := controlledBy("batch/v1", "Job")
	for name, c := range map[string]struct {
		annotation    string
		restartPolicy corev1.RestartPolicy
		owners        []metav1.OwnerReference
		scenario      *metav1.Duration

		want      time.Duration
		wantEnds  bool
		wantError string
	}{
		"a Job's pod has the scenario's": {owners: job, scenario: hour, want: time.Hour, wantEnds: true},
		"a gang's pod has the scenario's": {
			owners: controlledBy("kubeflow.org/v1", "PyTorchJob"), scenario: hour, want: time.Hour, wantEnds: true,
		},
		"a ReplicaSet's pod never ends":     {owners: controlledBy("apps/v1", "ReplicaSet"), scenario: hour},
		"a bare pod never ends":             {scenario: hour},
		"a Job's pod with none never ends":  {owners: job},
		"the annotation ends a bare pod":    {annotation: "90s", want: 90 * time.Second, wantEnds: true},
		"zero ends a pod at once":           {annotation: "0s", wantEnds: true},
		"forever overrides the scenario":    {annotation: Forever, owners: job, scenario: hour},
		"forever suits a pod that restarts": {annotation: Forever, restartPolicy: corev1.RestartPolicyAlways},
		"the annotation overrides the scenario": {
			annotation: "2m", owners: job, scenario: hour, want: 2 * time.Minute, wantEnds: true,
		},
		"a pod that always restarts cannot end": {
			annotation: "2m", restartPolicy: corev1.RestartPolicyAlways, wantError: "but restartPolicy Always",
		},
		"a malformed annotation is ignored": {
			annotation: "90", owners: job, scenario: hour,
			want: time.Hour, wantEnds: true, wantError: `"90", which is ignored`,
		},
		"a negative annotation is ignored": {annotation: "-1s", wantError: `"-1s", which is ignored`},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{OwnerReferences: c.owners},
				Spec:       corev1.PodSpec{RestartPolicy: c.restartPolicy},
			}
			if c.annotation != "" {
				pod.Annotations = map[string]string{RunTimeAnnotation: c.annotation}
			}
			got, ends, err := RunTime(pod, c.scenario)
			testcheck.Equal(t, "run time", c.want, got)
			testcheck.Equal(t, "ends", c.wantEnds, ends)
			if c.wantError == "" {
				testcheck.NoError(t, err)
			} else {
				testfiles.WantError(t, err, c.wantError)
			}
		})
	}
}

func TestJobOf(t *testing.T) {
	job := controlledBy("batch/v1", "Job")
	for name, c := range map[string]struct {
		gang   string
		owners []metav1.OwnerReference
		want   types.UID
	}{
		"the gang comes first":           {gang: "gang", owners: job, want: "gang"},
		"then the controller":            {owners: job, want: "owner"},
		"an owner that is no controller": {owners: []metav1.OwnerReference{{UID: "owner"}}, want: "pod"},
		"a bare pod":                     {want: "pod"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
				UID: "pod", Labels: map[string]string{GangLabel: c.gang}, OwnerReferences: c.owners,
			}}
			testcheck.Equal(t, "the job's UID", c.want, JobOf(pod))
		})
	}
}

func TestGangSize(t *testing.T) {
	for annotation, want := range map[string]int{"16": 16, "": 1, "0": 1, "-2": 1, "many": 1} {
		pod := &corev1.Pod{}
		pod.Annotations = map[string]string{GangSizeAnnotation: annotation}
		testcheck.Equal(t, "the size for the annotation "+annotation, want, GangSize(pod))
	}
}
