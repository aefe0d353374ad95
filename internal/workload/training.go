package workload

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// trainingSpec holds the fields that determine the pods of any of Kubeflow's training jobs. Each kind uses only one of
// the maps of roles.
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

// roles maps the name of a role, such as Master or Worker, to its replicas.
type roles map[string]struct {
	Replicas      *int                   `json:"replicas"`
	RestartPolicy corev1.RestartPolicy   `json:"restartPolicy"`
	Template      corev1.PodTemplateSpec `json:"template"`
}

// rolesOf returns the map of roles that a kind of training job uses, and the path of that field.
func (s trainingSpec) rolesOf(kind string) (_ roles, field string) {
	switch kind {
	case "PyTorchJob":
		return s.PyTorch, "spec.pytorchReplicaSpecs"
	case "TFJob":
		return s.TF, "spec.tfReplicaSpecs"
	case "MPIJob":
		return s.MPI, "spec.mpiReplicaSpecs"
	case "XGBoostJob":
		return s.XGBoost, "spec.xgbReplicaSpecs"
	case "PaddleJob":
		return s.Paddle, "spec.paddleReplicaSpecs"
	case "JAXJob":
		return s.JAX, "spec.jaxReplicaSpecs"
	case "MXJob":
		return s.MX, "spec.mxReplicaSpecs"
	}
	return nil, "spec"
}

// defaultReplicas returns the replicas of a role that gives none: 0 for an MPIJob's Worker, in both of its versions,
// and otherwise 1.
func defaultReplicas(kind, role string) int {
	if kind == "MPIJob" && role == "Worker" {
		return 0
	}
	return 1
}

// fill adds a pod set for each role.
func (s trainingSpec) fill(w *Workload) error {
	w.Suspended = s.RunPolicy.Suspend
	w.deadline = s.RunPolicy.Deadline
	replicaSpecs, field := s.rolesOf(w.Kind.Name)
	if len(replicaSpecs) == 0 {
		return &FieldError{field, "is required"}
	}
	// Put the primary pod first: the master, the chief or the launcher, or else the first worker.
	names := slices.Sorted(maps.Keys(replicaSpecs))
	rank := map[string]int{"Master": -2, "Chief": -2, "Launcher": -2, "Worker": -1}
	slices.SortStableFunc(names, func(a, b string) int { return rank[a] - rank[b] })
	for _, name := range names {
		role := strings.ToLower(name)
		byDefault := defaultReplicas(w.Kind.Name, name)
		set := PodSet{Name: w.Name + "-" + role, Count: ptr.Deref(replicaSpecs[name].Replicas, byDefault)}
		set.Template = withLabels(replicaSpecs[name].Template, labels.Set{
			"training.kubeflow.org/job-name": w.Name, "training.kubeflow.org/replica-type": role,
		})
		set.Template.Spec.RestartPolicy = replicaSpecs[name].RestartPolicy
		// The MPI operator runs the launcher as a Job.
		set.hasCustomController = name != "Launcher"
		if err := w.addPodSet(field+"."+name, set); err != nil {
			return err
		}
	}
	return nil
}
