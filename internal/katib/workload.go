package katib

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/kueue"
)

// roleLabel holds a replica's type on the Job that stands in for it.
const roleLabel = "training.kubeflow.org/replica-type"

const maxReplicas = 10_000

// Workload is a Job, a PyTorchJob or a TFJob.
type Workload struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage `json:"spec"`
}

// parseWorkload reads a workload, and checks that it can be turned into Jobs.
func parseWorkload(data []byte) (*Workload, error) {
	w := &Workload{}
	if err := json.Unmarshal(data, w); err != nil {
		return nil, err
	}
	_, err := w.Jobs()
	return w, err
}

type replicaSpec struct {
	Replicas      *int                   `json:"replicas"`
	RestartPolicy corev1.RestartPolicy   `json:"restartPolicy"`
	Template      corev1.PodTemplateSpec `json:"template"`
}

// Jobs returns the Jobs that stand in for the workload: itself, or one for each replica.
// In a trial, the first one has the metrics sidecar.
func (w *Workload) Jobs() (jobs []*batchv1.Job, err error) {
	switch w.Kind {
	case "Job":
		jobs = []*batchv1.Job{{ObjectMeta: *w.DeepCopy()}}
		err = json.Unmarshal(w.Spec, &jobs[0].Spec)
	case "PyTorchJob", "TFJob":
		jobs, err = w.replicas()
	default:
		err = fmt.Errorf("kind %q is not played; use Job, PyTorchJob or TFJob", w.Kind)
	}
	if err != nil {
		return nil, err
	}
	hasNoContainer := func(job *batchv1.Job) bool { return len(job.Spec.Template.Spec.Containers) == 0 }
	if len(jobs) == 0 || slices.ContainsFunc(jobs, hasNoContainer) {
		return nil, errors.New("it has no pod, or a pod with no container")
	}
	if w.Labels[ExperimentLabel] != "" {
		// Katib must see the Job end before anything deletes it.
		jobs[0].Spec.TTLSecondsAfterFinished = nil
		primary := &jobs[0].Spec.Template.Spec
		primary.Containers = append(primary.Containers, katibContainer("metrics-logger-and-collector"))
	}
	return jobs, nil
}

func (w *Workload) replicas() (jobs []*batchv1.Job, err error) {
	var spec struct {
		PyTorch   map[string]replicaSpec `json:"pytorchReplicaSpecs"`
		RunPolicy struct {
			Suspend *bool `json:"suspend"`
		} `json:"runPolicy"`
		TF map[string]replicaSpec `json:"tfReplicaSpecs"`
	}
	if err := json.Unmarshal(w.Spec, &spec); err != nil {
		return nil, err
	}
	roles := spec.PyTorch
	if w.Kind == "TFJob" {
		roles = spec.TF
	}
	// The primary pod is the master or the chief, or else the first worker.
	names := slices.Sorted(maps.Keys(roles))
	rank := map[string]int{"Master": -2, "Chief": -2, "Worker": -1}
	slices.SortStableFunc(names, func(a, b string) int { return rank[a] - rank[b] })
	for _, name := range names {
		role, count := strings.ToLower(name), ptr.Deref(roles[name].Replicas, 1)
		if count > maxReplicas {
			return nil, fmt.Errorf("%s has %d replicas, and the limit is %d", name, count, maxReplicas)
		}
		for i := range count {
			job := &batchv1.Job{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: w.Namespace,
					Name:      fmt.Sprintf("%s-%s-%d", w.Name, role, i),
					Labels:    map[string]string{roleLabel: role},
				},
				Spec: batchv1.JobSpec{
					Suspend:  spec.RunPolicy.Suspend,
					Template: *ptr.To(roles[name].Template).DeepCopy(),
				},
			}
			metav1.SetMetaDataLabel(&job.Spec.Template.ObjectMeta, roleLabel, role)
			job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
			if roles[name].RestartPolicy == corev1.RestartPolicyNever {
				job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
			}
			jobs = append(jobs, job)
		}
	}
	for _, job := range jobs {
		kueue.Join(&job.ObjectMeta, &w.ObjectMeta, len(jobs))
	}
	return jobs, nil
}
