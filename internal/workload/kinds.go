// Package workload turns an object of any supported workload kind, such as a Deployment, a PyTorchJob or a RayCluster,
// into the pods that its controller would create. It also says how long a simulated pod runs.
package workload

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/platforms"
)

// Kind describes a supported kind of workload.
type Kind struct {
	platforms.Kind
	// RunsToCompletion is true if a workload of this kind runs to completion, as a Job does.
	RunsToCompletion bool
	// IsGang is true if a workload's run time starts only once all its pods are running.
	IsGang bool
	// HasReplicas is true if its controller creates its pods itself, as a Deployment's does, and not through Jobs.
	HasReplicas bool
	// AdmittedPerPod is true if a queue admits each pod separately, and not the workload as a whole.
	AdmittedPerPod bool
	// Type is the Go type that objects are decoded into. For a custom kind it has only the fields that are read.
	Type reflect.Type

	// decode unmarshals an object's JSON into a Workload that has no pod sets yet.
	decode func(data []byte) (*Workload, error)
}

const kubeflow = "kubeflow.org"

// kinds lists every supported kind. No two have the same name.
var kinds = []*Kind{
	newKind[deploymentSpec]("apps", "Deployment", "v1").withSeparatePods(),
	newKind[replicaSetSpec]("apps", "ReplicaSet", "v1").withSeparatePods(),
	newKind[statefulSetSpec]("apps", "StatefulSet", "v1").withReplicas(),
	newKind[controllerSpec]("", "ReplicationController", "v1").withSeparatePods(),
	newKind[jobSpec]("batch", "Job", "v1").asJob(),
	newKind[cronJobSpec]("batch", "CronJob", "v1"),
	newKind[jobSetSpec]("jobset.x-k8s.io", "JobSet", "v1alpha2").asGang(),
	newKind[leaderWorkerSetSpec]("leaderworkerset.x-k8s.io", "LeaderWorkerSet", "v1"),
	newKind[trainingSpec](kubeflow, "PyTorchJob", "v1").asGang(),
	newKind[trainingSpec](kubeflow, "TFJob", "v1").asGang(),
	newKind[trainingSpec](kubeflow, "MPIJob", "v2beta1", "v1").asGang(),
	newKind[trainingSpec](kubeflow, "XGBoostJob", "v1").asGang(),
	newKind[trainingSpec](kubeflow, "PaddleJob", "v1").asGang(),
	newKind[trainingSpec](kubeflow, "JAXJob", "v1").asGang(),
	newKind[trainingSpec](kubeflow, "MXJob", "v1").asGang(),
	newKind[rayClusterSpec]("ray.io", "RayCluster", "v1", "v1alpha1"),
	newKind[rayJobSpec]("ray.io", "RayJob", "v1", "v1alpha1").asGang(),
}

// spec is the part of a workload's spec that determines its pods. Each kind has its own implementation.
type spec interface {
	// fill adds the pod sets to w, and sets what else the spec determines, such as whether w is suspended.
	fill(w *Workload) error
}

// object is the JSON layout of a workload whose spec is an S.
type object[S spec] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              S `json:"spec"`
}

// newKind describes a namespaced kind whose spec decodes into an S.
func newKind[S spec](group, name string, versions ...string) *Kind {
	k := &Kind{Type: reflect.TypeFor[object[S]](), Kind: platforms.Kind{
		Group: group, Name: name, Plural: strings.ToLower(name) + "s", Versions: versions, Namespaced: true,
	}}
	k.decode = func(data []byte) (*Workload, error) {
		var o object[S]
		if err := json.Unmarshal(data, &o); err != nil {
			return nil, err
		}
		return &Workload{Kind: k, ObjectMeta: o.ObjectMeta, spec: o.Spec}, nil
	}
	return k
}

// withReplicas marks a kind whose controller creates its pods itself, and returns it.
func (k *Kind) withReplicas() *Kind {
	k.HasReplicas = true
	return k
}

// withSeparatePods marks a kind with replicas that a queue admits separately, and returns it.
func (k *Kind) withSeparatePods() *Kind {
	k.AdmittedPerPod = true
	return k.withReplicas()
}

// asJob marks a kind that runs to completion, and returns it.
func (k *Kind) asJob() *Kind {
	k.RunsToCompletion = true
	return k
}

// asGang marks a kind as a job whose pods must all run together, and returns it.
func (k *Kind) asGang() *Kind {
	k.IsGang = true
	return k.asJob()
}

// IsBuiltIn reports whether the kind is part of Kubernetes, as opposed to a custom resource with an operator.
func (k *Kind) IsBuiltIn() bool {
	return k.Group == corev1.GroupName || k.Group == appsv1.GroupName || k.Group == batchv1.GroupName
}

// IsTraining reports whether the kind is one of Kubeflow's training jobs.
func (k *Kind) IsTraining() bool { return k.Group == kubeflow }

// Kinds returns all supported kinds.
func Kinds() []*Kind { return slices.Clone(kinds) }

// CustomKinds returns the supported kinds that are custom resources.
func CustomKinds() []*Kind { return slices.DeleteFunc(Kinds(), (*Kind).IsBuiltIn) }

// KindOf returns the supported kind with the given group, version and name, or nil if there is none.
func KindOf(kind schema.GroupVersionKind) *Kind {
	if k := KindNamed(kind.Kind); k != nil && k.Is(kind) {
		return k
	}
	return nil
}

// KindNamed returns the supported kind with the given name, such as "Job", or nil if there is none.
func KindNamed(name string) *Kind {
	if i := slices.IndexFunc(kinds, func(k *Kind) bool { return k.Name == name }); i >= 0 {
		return kinds[i]
	}
	return nil
}

// ControllerOf returns the kind of an object's controller. It returns nil if the object has no controller, or if that
// is not a supported workload.
func ControllerOf(object metav1.Object) *Kind {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return nil
	}
	return KindOf(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
}

// IsPartOfCustomWorkload reports whether a Job is controlled by a custom workload, and so is a part of that workload
// and not one in its own right. See StandIns.
func IsPartOfCustomWorkload(job metav1.Object) bool {
	kind := ControllerOf(job)
	return kind != nil && !kind.IsBuiltIn()
}
