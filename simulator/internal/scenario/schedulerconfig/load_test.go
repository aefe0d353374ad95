package schedulerconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

const header = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func loadText(t *testing.T, text string) (Config, error) {
	t.Helper()
	return Load(testfiles.One(t, "scheduler.yaml", text), map[string]string{"NAME": "packer"})
}

func withPlugins(fields string) string { return header + "profiles: [{plugins: {" + fields + "}}]" }

func withArgs(plugin, fields string) string {
	return header + "profiles: [{pluginConfig: [{name: " + plugin + ", args: {" + fields + "}}]}]"
}

func withStrategy(fields string) string {
	return withArgs("NodeResourcesFit", "scoringStrategy: {"+fields+"}")
}

func TestEveryPluginOfTheSchedulerIsKnown(t *testing.T) {
	want := slices.Sorted(maps.Keys(plugins.NewInTreeRegistry()))
	testcheck.Equal(t, "plugins", want, slices.Sorted(maps.Keys(pluginTypes)))
}

func TestFormsOfTheFile(t *testing.T) {
	const bare = header + "profiles:\n- schedulerName: ${NAME}\n"
	configMap := "apiVersion: v1\nkind: ConfigMap\ndata:\n  other: text\n  config.yaml: |\n    " +
		strings.ReplaceAll(bare, "\n", "\n    ")
	for name, text := range map[string]string{
		"bare":                  bare,
		"with a BOM and CRLF":   "\uFEFF" + strings.ReplaceAll(bare, "\n", "\r\n"),
		"in a ConfigMap":        configMap,
		"beside another object": "apiVersion: v1\nkind: ServiceAccount\n---\n" + configMap,
	} {
		c, err := loadText(t, text)
		testcheck.NoError(t, err)
		testcheck.Equal(t, name, []string{"packer"}, c.Names)
	}
}

func TestBadFiles(t *testing.T) {
	const shape = "type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: [{utilization: 0, score: 11}]}"
	for _, c := range []struct{ text, want string }{
		{"kind: Pod", "want a KubeSchedulerConfiguration"},
		{header + "---\n" + header, "a second KubeSchedulerConfiguration"},
		{strings.Replace(header, "/v1", "/v1beta3", 1), ":1: apiVersion: want"},
		{header + "profils: []", ":3: profils: unknown field"},
		{header + "profiles: [{schedulerName: a}, {schedulerName: a}]", "profiles[1].schedulerName: Duplicate"},
		{withStrategy("tipe: MostAllocated"), "pluginConfig[0].args.scoringStrategy.tipe: unknown field"},
		{withStrategy("type: Fullest"), "args.scoringStrategy.type: Unsupported value"},
		{withStrategy("type: MostAllocated, resources: [{name: cpu, weight: 101}]"), "resources[0].weight: Invalid"},
		{withStrategy("resources: [{name: cpu}]"), "args.scoringStrategy.type: Unsupported value"},
		{withStrategy("type: RequestedToCapacityRatio"), "requestedToCapacityRatio: Required value"},
		{withStrategy("type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: []}"),
			"shape: Required value"},
		{withStrategy(shape), "shape[0].score: Invalid value"},
		{withPlugins("score: {enabled: [{name: Magic}]}"), `plugins.score.enabled: Unsupported value: "Magic"`},
		{withPlugins("multiPoint: {enabled: [{name: Magic}]}"), `multiPoint.enabled: Unsupported value: "Magic"`},
		{withPlugins("score: {enabled: [{name: NodePorts}]}"), "has no extension point score"},
		{withPlugins("score: {enabled: [{name: NodeAffinity}, {name: NodeAffinity}]}"), "Duplicate value"},
		{withPlugins("score: {enabled: [{name: NodeAffinity, weight: -1}]}"), "must not be negative"},
		{withPlugins("multiPoint: {disabled: [{name: '*'}]}"), "plugins.queueSort: Required value"},
	} {
		_, err := loadText(t, c.text)
		testcheck.Contains(t, "the error", fmt.Sprint(err), "scheduler.yaml", c.want)
	}
}

func TestScoreWeights(t *testing.T) {
	const raised = "multiPoint: {enabled: [{name: NodeAffinity, weight: 9}]}"
	for fields, want := range map[string]int64{
		"":     2,
		raised: 9,
		raised + ", score: {enabled: [{name: NodeAffinity, weight: 4}]}":               4,
		"score: {enabled: [{name: NodeAffinity}]}":                                     1,
		"score: {disabled: [{name: NodeAffinity}]}":                                    0,
		"score: {disabled: [{name: '*'}]}":                                             0,
		"score: {disabled: [{name: '*'}], enabled: [{name: NodeAffinity, weight: 5}]}": 5,
		"multiPoint: {disabled: [{name: NodeAffinity}]}":                               0,
	} {
		decoded, err := decode([]byte(withPlugins(fields)))
		testcheck.NoError(t, err)
		enabled, err := resolvePlugins(field.NewPath("plugins"), decoded.Profiles[0].Plugins)
		testcheck.NoError(t, err)
		testcheck.Equal(t, fields, want, enabled["score"]["NodeAffinity"])
	}
}

func TestPreemptionCanBeDisabled(t *testing.T) {
	for fields, want := range map[string]bool{
		"":                                      true,
		"postFilter: {disabled: [{name: '*'}]}": false,
		"multiPoint: {disabled: [{name: DefaultPreemption}]}": false,
	} {
		c, err := loadText(t, withPlugins(fields))
		testcheck.NoError(t, err)
		testcheck.Equal(t, fields, want, c.Profiles["default-scheduler"].Preempts)
		testcheck.Equal(t, "findings", 0, len(c.Findings(support.Target{Engine: support.Virtual})))
	}
}

func TestWhatTheVirtualEngineDoesNotSimulate(t *testing.T) {
	for _, c := range []struct {
		text string
		want support.Case
	}{
		{header, ""},
		{header + "percentageOfNodesToScore: 100", ""},
		{withStrategy("type: MostAllocated"), ""},
		{withArgs("InterPodAffinity", "hardPodAffinityWeight: 1"), ""},
		{withPlugins("score: {disabled: [{name: '*'}], enabled: [{name: NodeResourcesFit}]}"), ""},
		{withPlugins("score: {enabled: [{name: ImageLocality, weight: 5}]}"), support.SchedulerPlugins},
		{withPlugins("filter: {disabled: [{name: TaintToleration}]}"), support.SchedulerPlugins},
		{withPlugins("preScore: {disabled: [{name: TaintToleration}]}"), support.SchedulerPlugins},
		{withArgs("InterPodAffinity", "hardPodAffinityWeight: 5"), support.SchedulerArgs},
		{withArgs("NodeResourcesFit", "ignoredResources: [example.com/nic]"), support.SchedulerArgs},
		{header + "percentageOfNodesToScore: 30", support.SchedulerSampling},
		{header + "podMaxBackoffSeconds: 60", support.SchedulerBackoff},
		{header + "extenders: [{urlPrefix: unused}]", support.SchedulerExtender},
	} {
		loaded, err := loadText(t, c.text)
		testcheck.NoError(t, err)
		var got []string
		for _, finding := range loaded.Findings(support.Target{Engine: support.Virtual}) {
			got = append(got, finding.Name)
		}
		testcheck.Equal(t, c.text, string(c.want), strings.Join(got, ", "))
		testcheck.Equal(t, "findings of a live run", 0, len(loaded.Findings(support.Target{Engine: support.Live})))
	}
}

func TestALiveRunTakesNoConnectionFromTheFile(t *testing.T) {
	c, err := loadText(t, withPlugins("")+"\nclientConnection: {kubeconfig: theirs}\nextenders: [{urlPrefix: unused}]")
	testcheck.NoError(t, err)
	testcheck.Equal(t, "profiles", 1, len(c.Live.Profiles))
	testcheck.Equal(t, "kubeconfig", "", c.Live.ClientConnection.Kubeconfig)
	testcheck.Equal(t, "extenders", 0, len(c.Live.Extenders))
	testcheck.Equal(t, "the file has extenders", true, c.HasExtenders)
}
