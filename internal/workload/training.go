package workload

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// trainingSpec is that of any of Kubeflow's training jobs. Each kind has one of the maps.
type trainingSpec struct {
	RunPolicy struct {
		Suspend  bool   `json:"suspend"`
		Deadline *int64 `json:"activeDeadlineSeconds"`
	} `json:"runPolicy"`

	PyTorch roles `json:"pytorchReplicaSpecs"`
	TF      roles `json:"tfReplicaSpecs"`
	MPI     roles `json:"mpiReplicaSpecs"`
	XGBoost roles `json:"xgbReplicaSpecs"`
	Paddle  roles `json:"paddleReplicaSpecs"`
	JAX     roles `json:"jaxReplicaSpecs"`
	MX      roles `json:"mxReplicaSpecs"`
}

type roles map[string]struct {
	Replicas      *int                   `json:"replicas"`
	RestartPolicy corev1.RestartPolicy   `json:"restartPolicy"`
	Template      corev1.PodTemplateSpec `json:"template"`
}

func (s trainingSpec) fill(w *Workload) error {
	w.Suspended, w.deadline = s.RunPolicy.Suspend, s.RunPolicy.Deadline
	prefix := strings.ToLower(strings.NewReplacer("Job", "", "Boost", "b").Replace(w.Kind.Name))
	own := map[string]roles{
		"pytorch": s.PyTorch, "tf": s.TF, "mpi": s.MPI, "xgb": s.XGBoost, "paddle": s.Paddle, "jax": s.JAX, "mx": s.MX,
	}[prefix]
	field := "spec." + prefix + "ReplicaSpecs"
	if len(own) == 0 {
		return &FieldError{field, "is required"}
	}
	// The primary pod is the master, the chief or the launcher, or else the first worker.
	names := slices.Sorted(maps.Keys(own))
	rank := map[string]int{"Master": -2, "Chief": -2, "Launcher": -2, "Worker": -1}
	slices.SortStableFunc(names, func(a, b string) int { return rank[a] - rank[b] })
	for _, name := range names {
		role := strings.ToLower(name)
		set := PodSet{Name: w.Name + "-" + role, Count: ptr.Deref(own[name].Replicas, 1)}
		set.Template = labelled(own[name].Template, labels.Set{
			"training.kubeflow.org/job-name": w.Name, "training.kubeflow.org/replica-type": role,
		})
		set.Template.Spec.RestartPolicy = own[name].RestartPolicy
		if err := w.add(field+"."+name, set); err != nil {
			return err
		}
	}
	return nil
}
