package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
)

// readObjects reads the manifests that step i applies or deletes into s.Objects[i], once for each repetition and
// namespace. It stops as soon as the scenario exceeds a limit on objects, values or pods.
func (s *Scenario) readObjects(i int, vars map[string]string) error {
	step := &s.Steps[i]
	action, files := "apply", step.Apply
	if step.Delete != nil {
		action, files = "delete", step.Delete
	}
	namespaces := step.In
	if namespaces == nil {
		namespaces = []string{""}
	}
	// One reader for the step, so that it sees an object that is given twice.
	reader := manifest.Reader{ForceNamespace: step.In != nil}
	if step.Apply != nil {
		reader.Generated = s.generated
	}
	// pods counts those that the step asks for at one time.
	pods := 0
	keep := func(object *manifest.Object) error {
		s.objectCount++
		if s.objectCount > maxObjects {
			return s.tooManyObjects(i, action)
		}
		s.valueCount += object.Document().Size()
		if s.valueCount > maxValues {
			const format = "takes the scenario's objects past %d keys and values, which is the limit"
			return s.Errorf(stepField(i, action), format, maxValues)
		}
		s.Objects[i] = append(s.Objects[i], object)
		if step.Delete != nil {
			return nil
		}
		scaler, err := object.Scaler()
		if err != nil {
			return err
		}
		if scaler != nil && scaler.Min > MaxPods {
			return object.Errorf("spec", "takes step %d past %d pods, which is the limit", i+1, MaxPods)
		}
		load, err := object.Workload()
		if load == nil {
			return err
		}
		// Jobs that wait in a queue, or are spaced out by every, need not run together, so they are not added up.
		if !load.Kind.RunsToCompletion || (step.Every == nil && load.Labels[queues.QueueLabel] == "") {
			pods += load.PodCount()
		}
		if max(pods, load.PodCount()) > MaxPods {
			return object.Errorf("spec", "takes step %d past %d pods, which is the limit", i+1, MaxPods)
		}
		return nil
	}
	for n := range ptr.Deref(step.Repeat, 1) {
		fill := func(text string) string { return strings.ReplaceAll(text, indexVariable, strconv.Itoa(n)) }
		reader.Vars = maps.Clone(vars)
		if step.Repeat != nil {
			reader.Vars["INDEX"] = strconv.Itoa(n)
		}
		for name, value := range step.Vars {
			reader.Vars[name] = fill(value)
		}
		for _, namespace := range namespaces {
			reader.Namespace = fill(namespace)
			if problems := validation.IsDNS1123Label(reader.Namespace); step.In != nil && len(problems) > 0 {
				return s.Errorf(stepField(i, "in"), "%q is not a namespace's name: %s", reader.Namespace, problems[0])
			}
			var paths []string
			for j, file := range files {
				path, err := s.locate(stepField(i, fmt.Sprintf("%s[%d]", action, j)), fill(file))
				if err != nil {
					return err
				}
				paths = append(paths, path)
			}
			if err := reader.ReadAll(paths, keep); err != nil {
				return err
			}
		}
		if n == 1 && s.repetitionEnds[i][0] == len(s.Objects[i]) {
			warning := s.Errorf(stepField(i, "repeat"), "each repetition has the same objects, so only the first "+
				"does anything; put ${INDEX} into their names, or use generateName")
			s.Warnings = append(s.Warnings, warning.Error())
		}
		s.repetitionEnds[i] = append(s.repetitionEnds[i], len(s.Objects[i]))
		// The second repetition shows how many objects each further one adds, if all read the same files.
		readsSameFiles := !strings.Contains(strings.Join(files, " "), indexVariable)
		if n == 1 && readsSameFiles &&
			s.objectCount+(*step.Repeat-2)*(s.repetitionEnds[i][1]-s.repetitionEnds[i][0]) > maxObjects {
			return s.tooManyObjects(i, action)
		}
	}
	if step.Apply != nil {
		if err := checkNotADump(s.Objects[i]); err != nil {
			return err
		}
	}
	s.SkippedFiles = append(s.SkippedFiles, reader.SkippedFiles...)
	for _, warning := range reader.Warnings {
		if !slices.Contains(s.Warnings, warning) {
			s.Warnings = append(s.Warnings, warning)
		}
	}
	return nil
}

// checkNotADump rejects a dump of a cluster: dumped Nodes or bound pods, or a pod or workload together with its
// controller, which would create the pods twice. A workload that was exported by itself is fine.
func checkNotADump(objects []*manifest.Object) error {
	applied := sets.New[[3]string]()
	for _, o := range objects {
		applied.Insert([3]string{o.Kind, o.Namespace, o.Name})
	}
	for _, o := range objects {
		owner := o.Controller()
		isOwned := owner != nil && applied.Has([3]string{owner.Kind, o.Namespace, owner.Name})
		hasRun := (o.Kind == "Node" || (o.Kind == "Pod" && o.Text("spec", "nodeName") != "")) && o.Dumped
		if hasRun || (isOwned && (o.Kind == "Pod" || workload.KindOf(o.GroupVersionKind) != nil)) {
			return o.Errorf("", "this is a dump of a cluster, which cannot be applied as it is; "+
				"make a scenario of it with quotamark-sim import DIR -f FILE")
		}
	}
	return nil
}
