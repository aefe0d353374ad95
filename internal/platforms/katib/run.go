package katib

import (
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/workload"
)

// Run is the workload of one trial, as a Trial holds it.
type Run struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              json.RawMessage `json:"spec"`
}

// Workload parses the run into its pod sets. It fails unless the run is a Job or a training job, with a container.
func (r *Run) Workload() (*workload.Workload, error) {
	kind := workload.KindNamed(r.Kind)
	if kind == nil || (r.Kind != "Job" && !kind.IsTraining()) {
		return nil, fmt.Errorf("kind %q is not simulated; use a Job, or a training job such as PyTorchJob", r.Kind)
	}
	data, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	w, err := kind.Parse(data, r.Namespace, r.Name)
	if err != nil {
		return nil, err
	}
	// Parse has appended the metrics sidecar, which does not count as a container of the trial's own.
	_, hasSidecar := r.Annotations[workload.SidecarAnnotation]
	if containers := len(w.PodSets[0].Template.Spec.Containers); containers == 0 || (hasSidecar && containers == 1) {
		return nil, errors.New("its pod has no container")
	}
	return w, nil
}
