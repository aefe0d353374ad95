package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/custom"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// These kinds size or make pods without holding a template of them.
var (
	scalers = []custom.Kind{
		namespaced("autoscaling", "HorizontalPodAutoscaler", "v2"),
		namespaced("autoscaling.k8s.io", "VerticalPodAutoscaler", "v1"),
		namespaced("keda.sh", "ScaledObject", "v1alpha1"),
	}
	podMakers = []custom.Kind{
		namespaced("sparkoperator.k8s.io", "SparkApplication", "v1beta2"),
		namespaced("sparkoperator.k8s.io", "ScheduledSparkApplication", "v1beta2"),
		namespaced("trainer.kubeflow.org", "TrainJob", "v1alpha1"),
		namespaced("serving.kserve.io", "InferenceService", "v1beta1"),
	}
)

func namespaced(group, name, version string) custom.Kind {
	plural := strings.ToLower(name) + "s"
	return custom.Kind{Group: group, Name: name, Plural: plural, Versions: []string{version}, Namespaced: true}
}

// UnplayedKinds lists the kinds that are known by name to change an answer.
func UnplayedKinds() []custom.Kind { return slices.Concat(scalers, podMakers) }

// mirrors holds the kinds, of Kueue and Katib, that only repeat the pods of their owner.
var mirrors = sets.New("Workload", "Trial", "Suggestion")

// Unplayed gathers the objects that would change an answer, and that nothing plays. The zero value is ready.
type Unplayed struct {
	// Counts is by kind.
	Counts   map[string]int
	Warnings []string
}

// Add takes an object that is not played, and keeps it if it matters.
func (u *Unplayed) Add(o *Object) {
	if loss := o.lossIfUnplayed(); loss != "" {
		u.note(o, fmt.Sprintf("kind: %s of %s is not played, so %s", o.Kind, o.GroupVersion(), loss))
	}
}

// AddPart takes a workload that is played, and keeps it if a part of it is not.
func (u *Unplayed) AddPart(o *Object, w *workload.Workload) {
	if part := w.Unplayed; part != nil {
		u.note(o, fmt.Sprintf("%s: this is not played for a %s, so %s", part.Field, o.Kind, part.Cause))
	}
}

// note gives each kind one warning.
func (u *Unplayed) note(o *Object, warning string) {
	if u.Counts == nil {
		u.Counts = map[string]int{}
	}
	if u.Counts[o.Kind]++; u.Counts[o.Kind] == 1 {
		u.Warnings = append(u.Warnings, o.Place()+": "+warning)
	}
}

// lossIfUnplayed is empty for an object that bears on no pod and no limit.
func (o *Object) lossIfUnplayed() string {
	const noPods = "its pods are not counted"
	isNamed := func(kind custom.Kind) bool { return kind.Name == o.Kind }
	switch {
	case slices.ContainsFunc(scalers, isNamed):
		return "its target keeps the size that the files give it"
	case o.Kind == "CustomResourceDefinition", mirrors.Has(o.Kind) && o.Controller() != nil:
		return ""
	case slices.ContainsFunc(podMakers, isNamed), !strings.Contains(o.Group, ".") && workload.Named(o.Kind) != nil:
		return noPods
	case typeOf(o.GroupVersionKind) != nil && o.Kind != "DaemonSet":
		return ""
	}
	var fields map[string]any
	data, _ := o.document.JSON(nil, yamlfile.Options{Literal: true})
	_ = json.Unmarshal(data, &fields) // what cannot be read holds nothing
	delete(fields, "status")
	switch {
	case o.document.Text("metadata", "labels", queues.QueueLabel) != "",
		slices.ContainsFunc(MapsIn(fields), isContainer):
		return noPods
	case fields["objects"] != nil, slices.ContainsFunc(MapsIn(fields), hasLimits):
		return "its limits are not enforced"
	}
	return ""
}

// isContainer goes by the fields that most kinds give one, wherever they keep it.
func isContainer(fields map[string]any) bool {
	_, hasImage := fields["image"].(string)
	_, hasContainers := fields["containers"].([]any)
	_, hasRequests, _ := unstructured.NestedFieldNoCopy(fields, "resources", "requests", "cpu")
	return hasImage || hasContainers || hasRequests
}

func hasLimits(fields map[string]any) bool {
	return slices.ContainsFunc([]string{"hard", "limits", "resourceQuotaSpec"}, func(key string) bool {
		return len(MapsIn(fields[key])) > 0
	})
}

// MapsIn lists the maps in a JSON value, at any depth.
func MapsIn(value any) (found []map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		found = append(found, value)
		for _, nested := range value {
			found = append(found, MapsIn(nested)...)
		}
	case []any:
		for _, nested := range value {
			found = append(found, MapsIn(nested)...)
		}
	}
	return found
}

// PodTemplates finds the pods and pod templates in an object of any kind, by their containers.
func PodTemplates(object map[string]any) []map[string]any {
	return slices.DeleteFunc(MapsIn(object), func(fields map[string]any) bool {
		containers, _, _ := unstructured.NestedFieldNoCopy(fields, "spec", "containers")
		_, isList := containers.([]any)
		return !isList
	})
}
