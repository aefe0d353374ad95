// Package workload is the one table from a kind of workload to the pods that it stands for.
package workload

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quotamark/quotamark/internal/platforms"
)

// Kind is one row of the table.
type Kind struct {
	platforms.Kind
	// Ends is set for a job. IsGang is set if its run time starts only when all its pods run.
	Ends, IsGang bool
	// OneByOne is set if its pods are admitted to a queue each by itself.
	OneByOne bool
	// Type has the fields that are read.
	Type reflect.Type

	decode func(data []byte) (*Workload, error)
}

const kubeflow = "kubeflow.org"

var kinds = []*Kind{
	row[deploymentSpec]("apps", "Deployment", "v1").oneByOne(),
	row[replicaSetSpec]("apps", "ReplicaSet", "v1").oneByOne(),
	row[statefulSetSpec]("apps", "StatefulSet", "v1").oneByOne(),
	row[controllerSpec]("", "ReplicationController", "v1").oneByOne(),
	row[jobSpec]("batch", "Job", "v1").ending(),
	row[cronJobSpec]("batch", "CronJob", "v1"),
	row[jobSetSpec]("jobset.x-k8s.io", "JobSet", "v1alpha2").gang(),
	row[leaderWorkerSetSpec]("leaderworkerset.x-k8s.io", "LeaderWorkerSet", "v1"),
	row[trainingSpec](kubeflow, "PyTorchJob", "v1").gang(),
	row[trainingSpec](kubeflow, "TFJob", "v1").gang(),
	row[trainingSpec](kubeflow, "MPIJob", "v2beta1", "v1").gang(),
	row[trainingSpec](kubeflow, "XGBoostJob", "v1").gang(),
	row[trainingSpec](kubeflow, "PaddleJob", "v1").gang(),
	row[trainingSpec](kubeflow, "JAXJob", "v1").gang(),
	row[trainingSpec](kubeflow, "MXJob", "v1").gang(),
	row[rayClusterSpec]("ray.io", "RayCluster", "v1", "v1alpha1"),
	row[rayJobSpec]("ray.io", "RayJob", "v1", "v1alpha1").gang(),
}

// spec is the spec of one kind, as far as it bears on pods.
type spec interface {
	// fill gives a workload its pod sets.
	fill(w *Workload) error
}

type object[S spec] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              S `json:"spec"`
}

func row[S spec](group, name string, versions ...string) *Kind {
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

func (k *Kind) oneByOne() *Kind {
	k.OneByOne = true
	return k
}

func (k *Kind) ending() *Kind {
	k.Ends = true
	return k
}

func (k *Kind) gang() *Kind {
	k.IsGang = true
	return k.ending()
}

// IsBuiltIn reports whether Kubernetes has the kind, and a controller for it.
func (k *Kind) IsBuiltIn() bool { return !strings.Contains(k.Group, ".") }

// IsTraining reports whether it is one of Kubeflow's training jobs.
func (k *Kind) IsTraining() bool { return k.Group == kubeflow }

// Kinds lists the table.
func Kinds() []*Kind { return slices.Clone(kinds) }

// Custom lists the kinds that are not built in.
func Custom() []*Kind { return slices.DeleteFunc(Kinds(), (*Kind).IsBuiltIn) }

// KindOf returns nil for a kind, or a version, that is not in the table.
func KindOf(kind schema.GroupVersionKind) *Kind {
	if k := Named(kind.Kind); k != nil && k.Is(kind) {
		return k
	}
	return nil
}

// Named returns nil if no kind has the name.
func Named(name string) *Kind {
	if i := slices.IndexFunc(kinds, func(k *Kind) bool { return k.Name == name }); i >= 0 {
		return kinds[i]
	}
	return nil
}

// ControllerOf returns the kind of an object's controller, or nil if that is not in the table.
func ControllerOf(object metav1.Object) *Kind {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return nil
	}
	return KindOf(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
}

// IsStandIn reports whether a Job is only a part of a workload of a custom kind.
func IsStandIn(job metav1.Object) bool {
	kind := ControllerOf(job)
	return kind != nil && !kind.IsBuiltIn()
}
