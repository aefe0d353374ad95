package offline

import (
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/scaling"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
)

// scalerTargets holds the files' HorizontalPodAutoscalers and ScaledObjects, and the workloads that they may resize.
type scalerTargets struct {
	scalers   scaling.Set
	workloads []scalableWorkload
}

// scalableWorkload is a Deployment or the like.
type scalableWorkload struct {
	key      scaling.Key
	replicas int
	// proposedAt is the index of its pods in podSources.proposed. It is not used if the pods are in a dump.
	proposedAt int
	isDumped   bool
}

func (t *scalerTargets) addScaler(o *manifest.Object) error {
	scaler, err := o.Scaler()
	if scaler != nil {
		t.scalers.Put(scaler)
	}
	return err
}

// noteWorkload remembers a workload that a scaler may resize. Call it just before the workload is added to pods.
func (t *scalerTargets) noteWorkload(o *manifest.Object, w *workload.Workload, pods *podSources) {
	if key := o.ScalingKey(); key.IsScalable() {
		t.workloads = append(t.workloads, scalableWorkload{key, w.PodCount(), len(pods.proposed), hasPodsInDump(o, w)})
	}
}

// resize holds each workload within the range of its scaler, once all files have been read.
func (t *scalerTargets) resize(pods *podSources, report *Diagnostics) {
	for _, w := range t.workloads {
		clamped := t.scalers.Clamp(w.key, w.replicas)
		switch {
		case clamped == w.replicas:
		case w.isDumped:
			subject := w.key.Kind + " " + w.key.Namespace + "/" + w.key.Name
			report.Unplayed.Add(target.Occurred(support.ScalerOfDumpedWorkload, subject)...)
		default:
			pods.proposed[w.proposedAt].count = clamped
		}
	}
}
