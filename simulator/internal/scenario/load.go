package scenario

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/simulator/internal/scenario/schedulerconfig"
	"github.com/quotamark/quotamark/simulator/internal/trace"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

// indexVariable stands for the number of a repetition, from 0, in a step that has repeat.
const indexVariable = "${INDEX}"

// Scenario is a File together with the configuration, manifests and traces that it names.
type Scenario struct {
	File
	// Path is the scenario's file.
	Path   string
	Config *builder.Config
	// Kueue is Kueue's Configuration, which holds from the start of the run. It is never nil.
	Kueue *kueue.Configuration
	// Scheduler is what SchedulerConfig names, or the zero value.
	Scheduler schedulerconfig.Config
	// Objects holds, for each step, what it applies or deletes.
	Objects [][]*manifest.Object
	// Replays holds, for each step, its trace or nil.
	Replays []*replay.Replay
	// SampleWorkloads holds one workload of each kind that each trace submits, so that checks need not visit every job.
	SampleWorkloads []*manifest.Object
	// Warnings describe likely mistakes in the files. Notes describe what may be meant, such as skipped rows.
	Warnings, Notes []string
	// Unplayed lists the features of the traces that are not simulated.
	Unplayed []support.Finding
	// SkippedFiles names the JSON files that were found in a directory and hold no Kubernetes object.
	SkippedFiles []string

	document *yamlfile.Document
	// seed decides how the traces are resampled.
	seed uint64
	// inputs lists the files and the directories that have been read.
	inputs []string
	// objectCount and valueCount are checked against maxObjects and maxValues.
	objectCount, valueCount int
	// generated holds the names that generateName has produced, so that they are unique across steps.
	generated sets.Set[string]
	// repetitionEnds holds, for each step, the index in its Objects at which each repetition ends.
	repetitionEnds [][]int
}

// Load reads a scenario file, or the scenario.yaml in a directory. The given vars
// override the scenario's own.
func Load(path string, given map[string]string) (*Scenario, error) {
	return new(Loader).Load(path, given, 0)
}

// Loader loads scenarios, and parses each trace only once however many of them name it. The zero value is ready, and
// safe for concurrent use.
type Loader struct {
	mu      sync.Mutex
	traces  map[string]*trace.Trace
	digests map[string][]byte
}

// Load reads a scenario as the function Load does, and reuses the traces that l has parsed. The seed decides which
// jobs a replay's scale copies or drops.
func (l *Loader) Load(path string, given map[string]string, seed uint64) (*Scenario, error) {
	return l.load(path, given, seed, "")
}

// Uses reports whether a scenario refers to the variable name, by loading it with that variable unset. The scenario
// must load without error with the given vars.
func (l *Loader) Uses(path string, given map[string]string, name string) bool {
	_, err := l.load(path, given, 0, name)
	return err != nil
}

// load reads and validates a scenario and all its files. If unset names a variable, that one is left undefined.
func (l *Loader) load(path string, given map[string]string, seed uint64, unset string) (*Scenario, error) {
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
	// INDEX expands to itself here, so that each repetition can fill it in later.
	withIndex := merged(map[string]string{"INDEX": indexVariable}, vars)
	file, err := yamlfile.Decode[File](document, yamlfile.Options{Vars: withIndex})
	if err != nil {
		return nil, err
	}

	s := &Scenario{
		File:           *file,
		Path:           path,
		Objects:        make([][]*manifest.Object, len(file.Steps)),
		document:       document,
		seed:           seed,
		inputs:         []string{path},
		generated:      sets.New[string](),
		repetitionEnds: make([][]int, len(file.Steps)),
	}
	if file.Config == "" {
		return nil, document.Errorf("config", "is required")
	}
	config, err := s.locate("config", file.Config)
	if err != nil {
		return nil, err
	}
	s.Config, err = builder.Load(config, vars)
	if err != nil {
		return nil, err
	}
	if s.Config.KueueConfig != "" {
		s.inputs = append(s.inputs, s.Config.KueueConfig)
	}
	if err := s.Config.RequireSimulated("a scenario"); err != nil {
		return nil, err
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	if err := s.readSchedulerConfig(vars); err != nil {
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
	if err := s.readKueueConfiguration(); err != nil {
		return nil, err
	}
	if err := s.readReplays(l, vars); err != nil {
		return nil, err
	}
	if err := s.validateGoals(); err != nil {
		return nil, err
	}
	return s, nil
}

// AllObjects lists what the steps apply or delete, and then the sample workloads of the traces.
func (s *Scenario) AllObjects() []*manifest.Object {
	return append(slices.Concat(s.Objects...), s.SampleWorkloads...)
}

// TraceJobs counts the jobs of all its replays.
func (s *Scenario) TraceJobs() (count int) {
	for _, r := range s.Replays {
		if r != nil {
			count += len(r.Jobs)
		}
	}
	return count
}

// Repetitions returns a step's objects, split into one slice for each repetition.
func (s *Scenario) Repetitions(step int) (parts [][]*manifest.Object) {
	start := 0
	for _, end := range s.repetitionEnds[step] {
		parts = append(parts, s.Objects[step][start:end])
		start = end
	}
	return parts
}

// Errorf returns an error at a field of the scenario's file.
func (s *Scenario) Errorf(field, format string, args ...any) error {
	return s.document.Errorf(field, format, args...)
}

// locate resolves a path relative to the scenario's file. If nothing is there, the error points at field.
func (s *Scenario) locate(field, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(s.Path), path)
	}
	if _, err := os.Stat(path); err != nil {
		return "", s.Errorf(field, "%v", yamlfile.FileError(path, err))
	}
	if !slices.Contains(s.inputs, path) {
		s.inputs = append(s.inputs, path)
	}
	return path, nil
}

// merged returns a copy of base with the overrides applied.
func merged(base, overrides map[string]string) map[string]string {
	all := maps.Clone(base)
	maps.Copy(all, overrides)
	return all
}
