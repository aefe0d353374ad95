package scenario

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/simulator/internal/trace"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

const index = "${INDEX}"

// Scenario is a File with all that it names.
type Scenario struct {
	File
	Path   string
	Config *builder.Config
	// Objects holds, for each step, what it applies or deletes.
	Objects [][]*manifest.Object
	// Replays holds, for each step, its trace or nil.
	Replays []*replay.Replay
	// Examples holds a workload of each kind that each trace submits.
	Examples []*manifest.Object
	// Warnings are about mistakes in the files, and Notes about what is rightly left out of the traces.
	Warnings, Notes []string
	// Unplayed holds what the traces have that is not simulated.
	Unplayed []support.Finding
	// SkippedFiles names the JSON files in folders that hold no Kubernetes object.
	SkippedFiles []string

	document *yamlfile.Document
	// total counts its objects, and values their keys and values.
	total, values int
	generated     sets.Set[string]
	// ends holds, for each step, where each of its repetitions ends in Objects.
	ends [][]int
}

// Load reads a scenario file, or the scenario.yaml in a directory. The given vars
// override the scenario's own.
func Load(path string, given map[string]string) (*Scenario, error) {
	return new(Loader).Load(path, given)
}

// Loader reads each trace once, however many scenarios name it. The zero value is ready, and safe for concurrent use.
type Loader struct {
	mu     sync.Mutex
	traces map[string]*trace.Trace
}

// Load is as the function Load.
func (l *Loader) Load(path string, given map[string]string) (*Scenario, error) {
	return l.load(path, given, "")
}

// Uses reports whether a scenario that loads with the given vars needs one of them.
func (l *Loader) Uses(path string, given map[string]string, name string) bool {
	_, err := l.load(path, given, name)
	return err != nil
}

func (l *Loader) load(path string, given map[string]string, unset string) (*Scenario, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "scenario.yaml")
	}
	document, err := yamlfile.ReadOne(path)
	if err != nil {
		return nil, err
	}
	if err := document.Is(builder.APIVersion, "Scenario"); err != nil {
		return nil, err
	}
	vars := map[string]string{}
	if field := document.Field("vars"); field != nil {
		own, err := yamlfile.Decode[map[string]string](field, yamlfile.Options{Literal: true})
		if err != nil {
			return nil, err
		}
		maps.Copy(vars, *own)
	}
	maps.Copy(vars, given)
	delete(vars, unset)
	// The index stays as it is written, until each repetition fills it.
	withIndex := merged(map[string]string{"INDEX": index}, vars)
	file, err := yamlfile.Decode[File](document, yamlfile.Options{Vars: withIndex})
	if err != nil {
		return nil, err
	}

	s := &Scenario{File: *file, Path: path, document: document, Objects: make([][]*manifest.Object, len(file.Steps))}
	s.ends, s.generated = make([][]int, len(file.Steps)), sets.New[string]()
	if file.Config == "" {
		return nil, document.Errorf("config", "is required")
	}
	config, err := s.locate("config", file.Config)
	if err != nil {
		return nil, err
	}
	if s.Config, err = builder.Load(config, vars); err != nil {
		return nil, err
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	if err := s.checkFileSizes(); err != nil {
		return nil, err
	}
	for i := range s.Steps {
		if err := s.readObjects(i, vars); err != nil {
			return nil, err
		}
	}
	if err := s.readReplays(l, vars); err != nil {
		return nil, err
	}
	if err := s.validateGoals(); err != nil {
		return nil, err
	}
	return s, nil
}

// AllObjects lists what the steps apply or delete, with an example of what each trace submits.
func (s *Scenario) AllObjects() []*manifest.Object {
	return append(slices.Concat(s.Objects...), s.Examples...)
}

// Repetitions splits a step's objects by the repetition that they are of.
func (s *Scenario) Repetitions(step int) (parts [][]*manifest.Object) {
	start := 0
	for _, end := range s.ends[step] {
		parts, start = append(parts, s.Objects[step][start:end]), end
	}
	return parts
}

// Errorf returns an error at a field of the scenario's file.
func (s *Scenario) Errorf(field, format string, args ...any) error {
	return s.document.Errorf(field, format, args...)
}

// locate finds a file that a field names.
func (s *Scenario) locate(field, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(s.Path), path)
	}
	if _, err := os.Stat(path); err != nil {
		return "", s.Errorf(field, "%v", yamlfile.FileError(path, err))
	}
	return path, nil
}

func merged(base, over map[string]string) map[string]string {
	all := maps.Clone(base)
	maps.Copy(all, over)
	return all
}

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
	reader := manifest.Reader{Override: step.In != nil}
	if step.Apply != nil {
		reader.Generated = s.generated
	}
	// pods counts those that the step asks for at one time.
	pods := 0
	keep := func(object *manifest.Object) error {
		s.total++
		if s.total > maxObjects {
			return s.tooManyObjects(i, action)
		}
		if s.values += object.Document().Size(); s.values > maxValues {
			const format = "takes the scenario's objects past %d keys and values, which is the limit"
			return s.Errorf(stepField(i, action), format, maxValues)
		}
		s.Objects[i] = append(s.Objects[i], object)
		if step.Delete != nil {
			return nil
		}
		load, err := object.Workload()
		if load == nil {
			return err
		}
		// Jobs that a queue or every spaces out need not run together.
		if !load.Kind.Ends || (step.Every == nil && load.Labels[queues.QueueLabel] == "") {
			pods += load.Pods()
		}
		if max(pods, load.Pods()) > MaxPods {
			return object.Errorf("spec", "takes step %d past %d pods, which is the limit", i+1, MaxPods)
		}
		return nil
	}
	for n := range ptr.Deref(step.Repeat, 1) {
		fill := func(text string) string { return strings.ReplaceAll(text, index, strconv.Itoa(n)) }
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
		if n == 1 && s.ends[i][0] == len(s.Objects[i]) {
			warning := s.Errorf(stepField(i, "repeat"), "each repetition has the same objects, so only the first "+
				"does anything; put ${INDEX} into their names, or use generateName")
			s.Warnings = append(s.Warnings, warning.Error())
		}
		s.ends[i] = append(s.ends[i], len(s.Objects[i]))
		// The second repetition shows how many objects each further one adds, if all read the same files.
		if n == 1 && !strings.Contains(strings.Join(files, " "), index) &&
			s.total+(*step.Repeat-2)*(s.ends[i][1]-s.ends[i][0]) > maxObjects {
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

// checkNotADump refuses objects that would bring back a cluster's nodes, or make its pods twice.
// A workload that was exported by itself is fine.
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
