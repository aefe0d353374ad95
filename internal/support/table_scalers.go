package support

import (
	"strings"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/scaling"
)

// ScalerOfDumpedWorkload is the case of a scaler that would resize a workload whose pods are in the files.
const ScalerOfDumpedWorkload Case = "scaler that would resize a workload of a dump"

const ignoresLoad = "the workload is only held between its minimum and its maximum"

var (
	hpas              = []platforms.Kind{scaling.HPAKind}
	scaledObjects     = []platforms.Kind{scaling.ScaledObjectKind}
	horizontalScalers = []platforms.Kind{scaling.HPAKind, scaling.ScaledObjectKind}
)

var scalerRows = []Row{
	{Levels: simulated, Kinds: horizontalScalers},
	{Levels: unplayed, Kinds: kinds("autoscaling.k8s.io", "", "VerticalPodAutoscaler"), Note: keepsSize},
	{
		Levels: unplayed, Kinds: horizontalScalers, When: scalesOtherKind, Note: keepsSize,
		Case: "scaler of another kind of workload",
	},
	{
		Levels: unplayed, Kinds: hpas, Fields: "spec.metrics spec.targetCPUUtilizationPercentage",
		When: hasRoomToScale, Note: ignoresLoad,
	},
	{Levels: unplayed, Kinds: scaledObjects, Fields: "spec.triggers", When: hasRoomToScale, Note: ignoresLoad},
	{Levels: unplayed, Kinds: scaledObjects, Fields: "spec.idleReplicaCount", Note: ignoresLoad},
	{Levels: unplayed, Kinds: scaledObjects, When: isPausedScaler, Case: "paused ScaledObject", Note: ignoresLoad},
	{Levels: Levels{Unplayed, Simulated, Simulated}, Case: ScalerOfDumpedWorkload, Note: "it keeps the pods it has"},
	{Levels: undetected, Case: "HorizontalPodAutoscaler with the default metric, CPU", Note: ignoresLoad},
}

func scalesOtherKind(o *object) bool {
	s, err := o.Scaler()
	return s == nil && err == nil
}

// hasRoomToScale reports whether load could change the size of a scaler's target.
func hasRoomToScale(o *object) bool {
	s, _ := o.Scaler() // the engine reports the error
	return s != nil && s.Min != s.Max
}

// isPausedScaler reports whether a ScaledObject has one of the annotations that stop or fix its scaling.
func isPausedScaler(o *object) bool {
	annotations := o.Document().Field("metadata", "annotations")
	if annotations == nil {
		return false
	}
	for key, value := range annotations.Entries {
		if strings.HasPrefix(key, "autoscaling.keda.sh/paused") && o.Filled(value) != "false" {
			return true
		}
	}
	return false
}
