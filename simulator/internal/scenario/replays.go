package scenario

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/simulator/internal/trace"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

// readReplays reads the trace and the pod template of each replay step into s.Replays. The replayed jobs get names that
// no applied Job or JobSet has.
func (s *Scenario) readReplays(loader *Loader, vars map[string]string) error {
	s.Replays = make([]*replay.Replay, len(s.Steps))
	taken := sets.New[types.NamespacedName]()
	for _, o := range s.AllObjects() {
		if o.Kind == "Job" || o.Kind == "JobSet" {
			taken.Insert(types.NamespacedName{Namespace: o.Namespace, Name: o.Name})
		}
	}
	for i, step := range s.Steps {
		if step.Replay == nil {
			continue
		}
		field := stepField(i, "replay") + "."
		read, err := s.readTrace(loader, field, step.Replay)
		if err != nil {
			return err
		}
		if scale := step.Replay.Scale; scale != nil {
			if jobs := *scale * float64(len(read.Jobs)); jobs > trace.MaxRows || jobs < 1 {
				return s.Errorf(field+"scale", "gives %.1f jobs; want from 1 to %d", jobs, trace.MaxRows)
			}
			read = read.Resampled(*scale, s.seed)
		}
		template, err := s.readTemplate(field+"template", step.Replay.Template, vars)
		if err != nil {
			return err
		}
		queue := cmp.Or(step.Replay.Queue, template.Labels[queues.QueueLabel])
		s.Replays[i] = replay.New(read, s.Config, template, queue, taken)
		s.Replays[i].Gang = ptr.Deref(step.Replay.Gang, true)
		s.Replays[i].Checkpoint = ptr.Deref(step.Replay.Checkpoint, metav1.Duration{}).Duration
		if err := s.checkReplay(field, s.Replays[i], queue); err != nil {
			return err
		}
		s.Warnings = append(s.Warnings, read.Warnings...)
		s.Notes = append(s.Notes, read.Notes...)
		s.Unplayed = append(s.Unplayed, read.Unplayed...)
	}
	return nil
}

// readTrace parses a replay step's trace, or takes it from the loader's cache. field is the prefix for errors, such as
// "steps[1].replay.".
func (s *Scenario) readTrace(loader *Loader, field string, step *Replay) (*trace.Trace, error) {
	options := trace.Options{
		Columns: step.Columns, Units: step.Units, Totals: step.Totals, GPULabel: replay.GPULabel(s.Config),
	}
	options.NodeCores, options.NodeMemory = nodeSizeForCPUJobs(s.Config)
	if wrong, cause := options.Check(); cause != "" {
		return nil, s.Errorf(field+wrong, "%s", cause)
	}
	path, err := s.locate(field+"trace", step.Trace)
	if err != nil {
		return nil, err
	}
	loader.mu.Lock()
	defer loader.mu.Unlock()
	key := fmt.Sprintf("%q %#v", path, options)
	if loader.traces == nil {
		loader.traces = map[string]*trace.Trace{}
	}
	if loader.traces[key] == nil {
		loader.traces[key], err = trace.Read(path, options)
	}
	return loader.traces[key], err
}

// nodeSizeForCPUJobs returns the size of the largest node that a job with no GPUs and no tolerations should use.
// It prefers groups with no taints, and among those the groups with no GPUs.
func nodeSizeForCPUJobs(config *builder.Config) (cores, memory int64) {
	var best []int64
	for i, spec := range config.Specs() {
		size := spec.Template("").Status.Allocatable
		var suitability int64
		if len(config.NodeGroups[i].Node.Taints) == 0 {
			suitability += 2
		}
		if config.NodeGroups[i].Node.GPU == nil && resources.GPUs(resources.From(size)) == 0 {
			suitability++
		}
		rank := []int64{suitability, size.Cpu().MilliValue() / 1000, size.Memory().Value()}
		if slices.Compare(rank, best) > 0 {
			best = rank
			cores, memory = rank[1], rank[2]
		}
	}
	return cores, memory
}

// readTemplate reads the pod template of a replay. The file holds a Pod, which needs no name and no container, or an
// object with a pod template. The object's Kueue queue label is kept. An empty name gives an empty template.
func (s *Scenario) readTemplate(field, name string, vars map[string]string) (*corev1.PodTemplateSpec, error) {
	if name == "" {
		return &corev1.PodTemplateSpec{}, nil
	}
	path, err := s.locate(field, name)
	if err != nil {
		return nil, err
	}
	document, err := yamlfile.ReadOne(path)
	if err != nil {
		return nil, err
	}
	options := yamlfile.Options{Vars: vars, IsUnread: manifest.UnreadFields(corev1.SchemeGroupVersion.WithKind("Pod"))}
	if manifest.IsDumped(document) {
		warn := func(warning *yamlfile.Error) { s.Warnings = append(s.Warnings, warning.Error()) }
		options = yamlfile.Options{Literal: true, Dumped: true, Warn: warn}
	}
	queue, err := document.Filled(options, "metadata", "labels", queues.QueueLabel)
	if err != nil {
		return nil, err
	}
	document = cmp.Or(document.Field("spec", "template"), document.Field("template"), document)
	pod, err := yamlfile.Decode[corev1.Pod](document, options)
	if err != nil {
		return nil, err
	}
	own := metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}
	if queue != "" {
		metav1.SetMetaDataLabel(&own, queues.QueueLabel, queue)
	}
	return &corev1.PodTemplateSpec{ObjectMeta: own, Spec: pod.Spec}, nil
}

// checkReplay checks a replay against the scenario's LocalQueues and GPU types, and records its sample workloads. It
// fails if the queue exists in none of the trace's namespaces, and warns of jobs that can never start or that bypass a
// queue.
func (s *Scenario) checkReplay(field string, r *replay.Replay, queue string) error {
	// Of the trace's namespaces, lacksQueue will keep those without the replay's LocalQueue.
	lacksQueue := sets.New(r.Namespaces...)
	hasOther := sets.New[string]()
	for _, o := range s.AllObjects() {
		switch {
		case !kueue.LocalQueueKind.Is(o.GroupVersionKind):
		case o.Name == cmp.Or(queue, queues.DefaultQueue):
			lacksQueue.Delete(o.Namespace)
		default:
			hasOther.Insert(o.Namespace)
		}
	}
	warn := func(name, format string, values []string) {
		if len(values) > 0 {
			s.Warnings = append(s.Warnings, s.Errorf(field+name, format, display.FirstFew(values)).Error())
		}
	}
	switch {
	case queue != "" && len(lacksQueue) == len(r.Namespaces):
		return s.Errorf(field+"queue", "no step applies a LocalQueue %s in any of the trace's namespaces, which are %s",
			queue, display.FirstFew(r.Namespaces))
	case queue != "":
		warn("queue", "these namespaces have no such LocalQueue, so their jobs never start: %s", sets.List(lacksQueue))
	default:
		warn("queue", "is not given, so the jobs bypass the LocalQueues and their limits in these namespaces: %s",
			sets.List(lacksQueue.Intersection(hasOther)))
	}
	warn("trace", "jobs with no gpuType ask for the first group's GPU resource, and never for: %s",
		r.UnusedGPUResources())
	warn("trace", "no group has these types of GPU, so their jobs never start: %s", r.UnknownGPUTypes())
	for _, gpuType := range r.GPUTypesOfSeveralResources() {
		subject := fmt.Sprintf("%s: gpuType %s", s.Path, gpuType)
		target := support.Target{Engine: support.Virtual} // both engines submit the same pods
		s.Unplayed = append(s.Unplayed, target.Occurred(support.SeveralGPUResources, subject)...)
	}
	samples, err := r.SampleWorkloads()
	if err != nil {
		return s.Errorf(field+"template", "%v", err)
	}
	s.SampleWorkloads = append(s.SampleWorkloads, samples...)
	return nil
}
