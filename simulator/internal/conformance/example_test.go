package conformance

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// suite is a family of examples for one real program.
type suite struct {
	name  string
	seeds int
	// perCluster examples in a row have the same settings, and share a cluster in a live run.
	perCluster int
	generate   func(seed int) example
	// settingsOf returns the settings of the nth cluster.
	settingsOf func(n int) settings
	// observe counts what is compared, for each example by its name.
	observe func(*recorder.Recorder) map[string]counts
	// quiet is how long nothing must change before a step counts as over. If expectsNodes is set, no pod may be
	// pending either.
	quiet        time.Duration
	expectsNodes bool
}

// settings is what holds for a whole cluster.
type settings struct {
	// fields are those of the scenario, apart from its steps.
	fields string
	// groups are as for testjobs.Config, and objects are applied first.
	groups, objects []string
	// scheduler is a KubeSchedulerConfiguration, or empty.
	scheduler string
}

// example is a small scenario that does not touch any other on the same cluster. NAME in its texts stands for its
// name, which is also its namespace.
type example struct {
	groups, objects []string
	steps           []step
}

// step applies or deletes some objects.
type step struct {
	deletes bool
	objects []string
}

// nameOf returns the name of the ith example on a cluster.
func nameOf(i int) string { return fmt.Sprint("e", i) }

func (e example) String() string {
	var text strings.Builder
	for _, group := range e.groups {
		fmt.Fprintf(&text, "# group {%s}\n", group)
	}
	text.WriteString(documents(e.objects))
	for i, s := range e.steps {
		fmt.Fprintf(&text, "# step %d, deletes: %t\n%s", i+1, s.deletes, documents(s.objects))
	}
	return text.String()
}

// digest identifies an example and its settings, so that a recorded outcome is not taken for another's.
func digest(s settings, e example) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, s, e)))[:8]
}

func documents(objects []string) (text string) {
	for _, object := range objects {
		text += "---\n" + object + "\n"
	}
	return text
}

// filesOf returns one scenario that plays examples side by side. Its first step sets them up, and each of their steps
// is two of its own: what they apply, and what they delete.
func filesOf(s settings, examples []example) map[string]string {
	const filler = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: filler, namespace: default}}\n"
	files := map[string]string{"setup.yaml": documents(s.objects), "scheduler.yaml": s.scheduler}
	groups, steps, longest := slices.Clone(s.groups), "steps:\n- apply: [setup.yaml]\n", 0
	for i, e := range examples {
		named := strings.NewReplacer("NAME", nameOf(i)).Replace
		for _, group := range e.groups {
			groups = append(groups, named(group))
		}
		files["setup.yaml"] += named("---\n{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}\n" +
			documents(e.objects))
		for n, each := range e.steps {
			files[fmt.Sprint(n, "-", each.deletes, ".yaml")] += named(documents(each.objects))
		}
		longest = max(longest, len(e.steps))
	}
	for n := range longest {
		applied, deleted := fmt.Sprint(n, "-false.yaml"), fmt.Sprint(n, "-true.yaml")
		// A step must have an object.
		files[applied] += filler
		files[deleted] += filler
		steps += fmt.Sprintf("- apply: [%s]\n- delete: [%s]\n", applied, deleted)
	}
	if s.scheduler != "" {
		steps += "schedulerConfig: scheduler.yaml\n"
	}
	files["config.yaml"], files["scenario.yaml"] = testjobs.Config(groups...), testjobs.Scenario(steps+s.fields)
	return files
}

// counts holds how many there are of some things, such as the nodes of each group.
type counts map[string]int

// changesSince returns a text such as "a+2 b-1".
func (c counts) changesSince(before counts) string {
	changes := counts{}
	maps.Copy(changes, c)
	for key, count := range before {
		changes[key] -= count
	}
	var words []string
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if changes[key] != 0 {
			words = append(words, fmt.Sprintf("%s%+d", key, changes[key]))
		}
	}
	return cmp.Or(strings.Join(words, " "), ".")
}

// outcome holds what has changed in each step of an example.
type outcome []string

func (o outcome) String() string { return strings.Join(o, " | ") }

// stepsInCommon returns for how many steps from the start two outcomes agree.
func (o outcome) stepsInCommon(other outcome) (n int) {
	for n < min(len(o), len(other)) && o[n] == other[n] {
		n++
	}
	return n
}

// dice draws the parts of an example.
type dice struct{ *rand.Rand }

func newDice(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 1))} } //nolint:gosec // A seed is small.

func (d dice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// between returns a number from low to high, both included.
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

// sometimes returns the text once in so many times, and else "".
func (d dice) sometimes(oneIn int, text string) string {
	if d.IntN(oneIn) > 0 {
		return ""
	}
	return text
}
