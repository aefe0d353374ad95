package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// These kinds size or make pods without holding a template of them.
var (
	scalers   = sets.New("HorizontalPodAutoscaler", "VerticalPodAutoscaler", "ScaledObject")
	podMakers = sets.New("SparkApplication", "ScheduledSparkApplication", "TrainJob")
)

// Unplayed gathers the objects that would change an answer, and that nothing plays. The zero value is ready.
type Unplayed struct {
	// Counts is by kind.
	Counts   map[string]int
	Warnings []string
}

// Add takes an object that is not played, and keeps it if it matters. Each kind gets one warning.
func (u *Unplayed) Add(o *Object) {
	loss := o.lossIfUnplayed()
	if loss == "" {
		return
	}
	if u.Counts == nil {
		u.Counts = map[string]int{}
	}
	if u.Counts[o.Kind]++; u.Counts[o.Kind] == 1 {
		warning := fmt.Sprintf("%s: kind: %s of %s is not played, so %s", o.Place(), o.Kind, o.GroupVersion(), loss)
		u.Warnings = append(u.Warnings, warning)
	}
}

// lossIfUnplayed is empty for an object that bears on no pod and no limit.
func (o *Object) lossIfUnplayed() string {
	const noPods = "its pods are not counted"
	switch {
	case scalers.Has(o.Kind):
		return "its target keeps the size that the files give it"
	case o.Kind == "CustomResourceDefinition", o.Controller() != nil:
		// The owner gets the warning, if it needs one.
		return ""
	case podMakers.Has(o.Kind), !strings.Contains(o.Group, ".") && workload.Named(o.Kind) != nil:
		return noPods
	case typeOf(o.GroupVersionKind) != nil && o.Kind != "DaemonSet":
		return ""
	}
	var fields map[string]any
	data, _ := o.document.JSON(nil, yamlfile.Options{Literal: true})
	_ = json.Unmarshal(data, &fields) // what cannot be read holds nothing
	delete(fields, "status")
	switch {
	case o.document.Text("metadata", "labels", queues.QueueLabel) != "", len(PodTemplates(fields)) > 0:
		return noPods
	case fields["objects"] != nil, slices.ContainsFunc(mapsIn(fields), hasLimits):
		return "its limits are not enforced"
	}
	return ""
}

func hasLimits(fields map[string]any) bool {
	return slices.ContainsFunc([]string{"hard", "limits", "resourceQuotaSpec"}, func(key string) bool {
		return len(mapsIn(fields[key])) > 0
	})
}

// mapsIn lists the maps in a JSON value, at any depth.
func mapsIn(value any) (found []map[string]any) {
	switch value := value.(type) {
	case map[string]any:
		found = append(found, value)
		for _, nested := range value {
			found = append(found, mapsIn(nested)...)
		}
	case []any:
		for _, nested := range value {
			found = append(found, mapsIn(nested)...)
		}
	}
	return found
}

// PodTemplates finds the pods and pod templates in an object of any kind, by their containers.
func PodTemplates(object map[string]any) []map[string]any {
	return slices.DeleteFunc(mapsIn(object), func(fields map[string]any) bool {
		containers, _, _ := unstructured.NestedFieldNoCopy(fields, "spec", "containers")
		_, isList := containers.([]any)
		return !isList
	})
}
