// Package katib works out the pods that a Katib Experiment stands for. No training runs.
package katib

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/workload"
)

// ExperimentLabel marks what belongs to an Experiment.
const ExperimentLabel = "katib.kubeflow.org/experiment"

// The resume policies that keep the suggestion service or its volume after the Experiment ends.
const (
	LongRunning = "LongRunning"
	FromVolume  = "FromVolume"
)

// Experiment holds the fields of a Katib Experiment that affect its pods.
type Experiment struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Algorithm struct {
			AlgorithmName string `json:"algorithmName"`
		} `json:"algorithm"`
		ParallelTrialCount   *int            `json:"parallelTrialCount"`
		MaxTrialCount        *int            `json:"maxTrialCount"`
		MaxFailedTrialCount  *int            `json:"maxFailedTrialCount"`
		ResumePolicy         string          `json:"resumePolicy"`
		Parameters           []Parameter     `json:"parameters"`
		NasConfig            json.RawMessage `json:"nasConfig"`
		MetricsCollectorSpec struct {
			Collector struct {
				Kind            string            `json:"kind"`
				CustomCollector *corev1.Container `json:"customCollector"`
			} `json:"collector"`
		} `json:"metricsCollectorSpec"`
		TrialTemplate struct {
			Retain          bool `json:"retain"`
			TrialParameters []struct {
				Name      string `json:"name"`
				Reference string `json:"reference"`
			} `json:"trialParameters"`
			TrialSpec json.RawMessage `json:"trialSpec"`
		} `json:"trialTemplate"`
	} `json:"spec"`
}

// Parallel returns how many trials run at a time: parallelTrialCount, which defaults to 3, but at most maxTrialCount.
func (e *Experiment) Parallel() int {
	parallel := ptr.Deref(e.Spec.ParallelTrialCount, 3)
	return max(min(parallel, ptr.Deref(e.Spec.MaxTrialCount, parallel)), 0)
}

// SuggestionName returns the name of the suggestion's Deployment, Service and PersistentVolumeClaim.
func (e *Experiment) SuggestionName() string {
	return e.Name + "-" + cmp.Or(e.Spec.Algorithm.AlgorithmName, "random")
}

// katibContainer returns a container for a suggestion service or a metrics collector. Katib gives both the same
// resources.
func katibContainer(name string) corev1.Container {
	size := corev1.ResourceRequirements{
		Requests: resources.CPUAndMemory("50m", "10Mi"), Limits: resources.CPUAndMemory("500m", "100Mi"),
	}
	size.Requests[corev1.ResourceEphemeralStorage] = resource.MustParse("500Mi")
	size.Limits[corev1.ResourceEphemeralStorage] = resource.MustParse("5Gi")
	return corev1.Container{Name: name, Image: name, Resources: size}
}

// collector returns the sidecar that collects a trial's metrics, or nil if the trial has none.
func (e *Experiment) collector() *corev1.Container {
	switch collector := e.Spec.MetricsCollectorSpec.Collector; collector.Kind {
	case "Push", "None":
		return nil
	case "Custom":
		return collector.CustomCollector
	}
	return new(katibContainer("metrics-logger-and-collector"))
}

// SuggestionDeployment returns the Deployment of the suggestion service, whose pod must run before any trial starts.
func (e *Experiment) SuggestionDeployment() *appsv1.Deployment {
	labels := map[string]string{ExperimentLabel: e.Name, "katib.kubeflow.org/deployment": e.SuggestionName()}
	pod := corev1.PodSpec{Containers: []corev1.Container{katibContainer("suggestion")}}
	if e.Spec.ResumePolicy == FromVolume {
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
		pod.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: e.SuggestionName()},
		}}}
	}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.SuggestionName(), Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
		},
	}
}

// placeholder matches a reference to a trial parameter in a trialSpec.
var placeholder = regexp.MustCompile(`\$\{trialParameters\.([^}]+)\}`)

// Trial returns the workload of one trial, with its parameters and its metrics sidecar.
func (e *Experiment) Trial(name string, assignments []Assignment) (*Run, error) {
	template := &e.Spec.TrialTemplate
	if len(template.TrialSpec) == 0 {
		return nil, errors.New("spec.trialTemplate.trialSpec: is required; a template in a ConfigMap is not simulated")
	}
	known := map[string]string{"${trialSpec.Name}": name, "${trialSpec.Namespace}": e.Namespace}
	for _, assignment := range assignments {
		known[assignment.Name] = assignment.Value
	}
	values := map[string]string{}
	for i, parameter := range template.TrialParameters {
		value, ok := known[parameter.Reference]
		// References to an architecture search or to the trial's metadata do not name a parameter.
		if !ok && e.Spec.NasConfig == nil && !strings.HasPrefix(parameter.Reference, "${trialSpec.") {
			return nil, fmt.Errorf("spec.trialTemplate.trialParameters[%d].reference: no parameter is named %q",
				i, parameter.Reference)
		}
		values[parameter.Name] = cmp.Or(value, "none")
	}
	var err error
	filled := placeholder.ReplaceAllFunc(template.TrialSpec, func(reference []byte) []byte {
		value, ok := values[string(placeholder.FindSubmatch(reference)[1])]
		if !ok {
			err = fmt.Errorf("spec.trialTemplate.trialSpec: %s is not among the trialParameters", reference)
		}
		quoted, _ := json.Marshal(value) // a string always marshals
		return quoted[1 : len(quoted)-1]
	})
	if err != nil {
		return nil, err
	}
	run, err := e.newRun(name, filled)
	if err != nil {
		return nil, fmt.Errorf("spec.trialTemplate.trialSpec: %w", err)
	}
	return run, nil
}

// newRun decodes a trialSpec whose parameters have been filled in, gives it the trial's name, the Experiment's label
// and the metrics sidecar, and checks that it can be simulated.
func (e *Experiment) newRun(name string, trialSpec []byte) (*Run, error) {
	run := &Run{}
	if err := json.Unmarshal(trialSpec, run); err != nil {
		return nil, err
	}
	run.Name = name
	run.Namespace = e.Namespace
	metav1.SetMetaDataLabel(&run.ObjectMeta, ExperimentLabel, e.Name)
	if sidecar := e.collector(); sidecar != nil {
		data, _ := json.Marshal(sidecar) // a container always marshals
		metav1.SetMetaDataAnnotation(&run.ObjectMeta, workload.SidecarAnnotation, string(data))
	}
	if _, err := run.Workload(); err != nil {
		return nil, err
	}
	return run, nil
}
