package replay

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/simulator/internal/trace"
)

// Manifests returns a Job or JobSet for each of the jobs, to apply to a real cluster.
func (r *Replay) Manifests(jobs []trace.Job) ([]*manifest.Object, error) {
	workloads := make([]object, len(jobs))
	for i := range jobs {
		workloads[i] = r.workloadOf(&jobs[i])
	}
	return asManifests(workloads)
}

// SampleWorkloads returns one workload of each kind that the replay submits.
func (r *Replay) SampleWorkloads() ([]*manifest.Object, error) {
	jobs := slices.Clone(r.Jobs[:1])
	isOfOtherKind := func(job trace.Job) bool { return Kind(PodSets(&job)) != Kind(PodSets(&jobs[0])) }
	if i := slices.IndexFunc(r.Jobs, isOfOtherKind); i >= 0 {
		jobs = append(jobs, r.Jobs[i])
	}
	return r.Manifests(jobs)
}

// PriorityClasses returns the PriorityClasses that the workloads refer to, which must be applied before them.
func (r *Replay) PriorityClasses() ([]*manifest.Object, error) {
	var classes []*schedulingv1.PriorityClass
	for _, priority := range sets.List(r.priorities) {
		classes = append(classes, priorityClass(priority))
	}
	return asManifests(classes)
}

// object is a Job or a JobSet.
type object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              spec `json:"spec"`
}

// spec is a Job's spec if JobSpec is set, and otherwise a JobSet's.
type spec struct {
	*batchv1.JobSpec `json:",inline"`
	ReplicatedJobs   []replicatedJob `json:"replicatedJobs,omitempty"`
}

type replicatedJob struct {
	Name     string                  `json:"name"`
	Template batchv1.JobTemplateSpec `json:"template"`
}

// workloadOf builds a job's Job or, if its pods differ in size, a JobSet with one replicated job for each size.
func (r *Replay) workloadOf(job *trace.Job) object {
	o := object{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name, Labels: r.Labels()}}
	o.SetGroupVersionKind(Kind(PodSets(job)).GroupVersionKind())
	for i, set := range PodSets(job) {
		template := r.Template(set.Shape)
		count := new(int32(set.Count))
		template.Annotations = r.Annotations(job, template.Annotations)
		part := replicatedJob{Name: fmt.Sprint("part", i)}
		part.Template.Spec = batchv1.JobSpec{
			Parallelism: count, Completions: count, Template: *template,
			// The job came from a scheduler that requeues it without limit.
			BackoffLimit: new(int32(math.MaxInt32)),
		}
		if r.Gang {
			// The gang scheduler resumes it.
			part.Template.Spec.Suspend = new(true)
		}
		o.Spec.ReplicatedJobs = append(o.Spec.ReplicatedJobs, part)
	}
	if Kind(PodSets(job)).IsBuiltIn() {
		o.Spec = spec{JobSpec: &o.Spec.ReplicatedJobs[0].Template.Spec}
		// A long trace must not fill the API server.
		o.Spec.TTLSecondsAfterFinished = new(int32(0))
	}
	return o
}

// asManifests encodes the items and reads them back, so that they are checked like a scenario's own manifests.
func asManifests[T any](items []T) (objects []*manifest.Object, _ error) {
	var text strings.Builder
	for _, item := range items {
		data, err := json.Marshal(item)
		if err != nil {
			return nil, err
		}
		text.WriteString("---\n" + yamlfile.Escape(string(data)) + "\n")
	}
	reader := manifest.Reader{Stdin: strings.NewReader(text.String()), StdinName: "the trace"}
	err := reader.Read("-", func(o *manifest.Object) error {
		objects = append(objects, o)
		return nil
	})
	return objects, err
}
