package scenario

import (
	"fmt"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

func withReplay(t *testing.T, step string) (*Scenario, error) {
	t.Helper()
	return Load(testfiles.Write(t, map[string]string{
		"config.yaml": testjobs.Config("name: gpu, maxSize: 9, " + testjobs.Node),
		"queues.yaml": testjobs.Flavor + testjobs.Queue("a", 8, ""),
		"jobs.csv":    "tenant,submit,duration,gpus,gpuType\na,0,1,1,A100\nb,0,1,1,V100\n",
		"typo.yaml":   "spec: {nodeSelecter: {zone: east}}",
		"dumped.yaml": "{metadata: {uid: u}, spec: {nodeSelectors: {}, nodeSelector: {zone: '${EAST}'}}}",
		"job.yaml": "{metadata: {labels: {kueue.x-k8s.io/queue-name: main}}, " +
			"spec: {template: {spec: {nodeSelector: {zone: east}}}}}",
		"scenario.yaml": testjobs.Scenario("goals: [{tenant: b, maxWait: 1s}]\n" +
			"steps: [{apply: [queues.yaml]}, " + step + "]"),
	}), nil)
}

func TestABadReplayNamesTheField(t *testing.T) {
	for fields, want := range map[string]string{
		"":                                     "steps[1].replay.trace",
		"trace: gone.csv":                      "steps[1].replay.trace",
		"trace: jobs.csv, columns: {team: vc}": "steps[1].replay.columns.team: is no column; write one of tenant",
		"trace: jobs.csv, columns: {gpus: chips}": "jobs.csv:1: there is no column chips, which columns.gpus names",
		"trace: jobs.csv, units: {gpus: m}":       "steps[1].replay.units.gpus: has no unit",
		"trace: jobs.csv, units: {memory: GB}":    `steps[1].replay.units.memory: "GB" is no unit`,
		"trace: jobs.csv, queue: other":           "steps[1].replay.queue: no step applies a LocalQueue other",
		"trace: jobs.csv, template: typo.yaml":    "typo.yaml:1: spec.nodeSelecter",
	} {
		_, err := withReplay(t, "{replay: {"+fields+"}}")
		testfiles.WantError(t, err, want)
	}
}

func TestJobsThatCanNeverStartAreWarnedOf(t *testing.T) {
	s, err := withReplay(t, "{replay: {trace: jobs.csv, template: job.yaml}}")
	testcheck.NoError(t, err)
	testcheck.Contains(t, "warnings", fmt.Sprint(s.Warnings),
		"no such LocalQueue, so their jobs never start: b", "types of GPU, so their jobs never start: V100")
	testcheck.Equal(t, "the template's selector",
		map[string]string{"zone": "east"}, s.Replays[1].Template(replay.Shape{}).Spec.NodeSelector)
}

func TestATemplateMayComeFromANewerCluster(t *testing.T) {
	s, err := withReplay(t, "{replay: {trace: jobs.csv, template: dumped.yaml}}")
	testcheck.NoError(t, err)
	testcheck.Contains(t, "warnings", fmt.Sprint(s.Warnings), "dumped.yaml:1: spec.nodeSelectors: unknown field")
	testcheck.Equal(t, "the template's selector",
		map[string]string{"zone": "${EAST}"}, s.Replays[1].Template(replay.Shape{}).Spec.NodeSelector)
}

func TestAReplayThatBypassesAQueueIsWarnedOf(t *testing.T) {
	s, err := withReplay(t, "{replay: {trace: jobs.csv}}")
	testcheck.NoError(t, err)
	testcheck.Contains(t, "warnings", fmt.Sprint(s.Warnings), "replay.queue: is not given", "these namespaces: a")
}

func loadWithGroups(t *testing.T, traceName, trace string, groups ...string) *Scenario {
	t.Helper()
	s, err := Load(testfiles.Write(t, map[string]string{
		"config.yaml":   testjobs.Config(groups...),
		"scenario.yaml": testjobs.Scenario("steps: [{replay: {trace: " + traceName + "}}]"),
		traceName:       trace,
	}), nil)
	testcheck.NoError(t, err)
	return s
}

func TestAJobOfProcessorsIsSplitForTheCPUGroup(t *testing.T) {
	s := loadWithGroups(t, "jobs.swf", "1 0 0 60 64 -1 -1 -1 -1 -1 1 1 1 -1 -1 -1 -1 -1\n",
		"name: gpu, maxSize: 9, node: {resources: {cpu: 96}, gpu: {type: a100, count: 8}}",
		"name: tainted, maxSize: 9, node: {resources: {cpu: 64}, taints: [{key: a, effect: NoSchedule}]}",
		"name: cpu, maxSize: 9, node: {resources: {cpu: 16}}")
	testcheck.Equal(t, "pods", 4, s.Replays[0].Jobs[0].Pods)
}

func TestAlternativesOfDifferentResourcesAreNotSimulated(t *testing.T) {
	s := loadWithGroups(t, "jobs.csv", "tenant,submit,duration,gpus,gpuType\na,0,60,1,a100|mi300\na,0,60,1,a100",
		"name: a, maxSize: 9, node: {gpu: {type: a100, count: 8}}",
		"name: b, maxSize: 9, node: {gpu: {type: mi300, count: 8, resource: amd.com/gpu}}")
	testcheck.Equal(t, "findings", 1, len(s.Unplayed))
	testcheck.Contains(t, "the warning", s.Unplayed[0].Warning, "gpuType a100|mi300")
}
