package caoptions

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
)

func parse(t *testing.T, commandLine ...string) *Options {
	t.Helper()
	options, err := Parse(commandLine)
	if err != nil {
		t.Fatal(err)
	}
	return options
}

func TestACommandLineIsReadAsPasted(t *testing.T) {
	want := Default()
	want.ExpendablePodsPriorityCutoff = -100
	want.BalanceSimilarNodeGroups = true
	want.StartupTaints = []string{"a", "b"}
	for name, commandLine := range map[string][]string{
		"one to an item": {
			"--expendable-pods-priority-cutoff=-100", "--balance-similar-node-groups",
			"--startup-taint=a", "--ignore-taint=b",
		},
		"from a shell script": {"./cluster-autoscaler --v=4 -logtostderr \\\n" +
			" --expendable-pods-priority-cutoff -100 \\\n" +
			`--nodes 1:9:g --balance-similar-node-groups=true --startup-taint="a" --startup-taint 'b'`},
		"through a wrapper, and over an earlier value": {
			"/go-runner", "--", "--expendable_pods_priority_cutoff=5", "--expendable-pods-priority-cutoff=-100",
			"--leader-elect", "--balance-similar-node-groups", "--startup-taint=a", "--startup-taint=b",
		},
		"as Flags writes it": want.Flags(),
	} {
		if diff := cmp.Diff(want, parse(t, commandLine...), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	_, err := Parse([]string{"--new-pod-scale-up-delay=soon"})
	testfiles.WantError(t, err, "new-pod-scale-up-delay", "soon")
}

func TestWhichPodsAreIgnored(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		flags   string
		pod     PodFacts
		ignored bool
	}{
		"marked":                  {"", PodFacts{Unschedulable: true}, false},
		"not marked":              {"", PodFacts{Scheduler: "batch"}, true},
		"of a bypassed scheduler": {"--bypassed-scheduler-names=batch", PodFacts{Scheduler: "batch"}, false},
		"below the cutoff":        {"", PodFacts{Unschedulable: true, Priority: -11, HasPriority: true}, true},
		"at a lower cutoff": {
			"--expendable-pods-priority-cutoff=-11",
			PodFacts{Unschedulable: true, Priority: -11, HasPriority: true}, false,
		},
		"within its own delay": {"", PodFacts{Unschedulable: true, Created: now, ScaleUpDelay: time.Minute}, true},
		"past the flag's delay": {
			"--new-pod-scale-up-delay=1m", PodFacts{Unschedulable: true, Created: now.Add(-time.Hour)}, false,
		},
	} {
		if why := parse(t, c.flags).WhyIgnored(&c.pod, now); (why != "") != c.ignored {
			t.Errorf("%s: got the reason %q, want ignored to be %t", name, why, c.ignored)
		}
	}
}

func TestATemplateLosesItsTemporaryTaints(t *testing.T) {
	options := parse(t, "--startup-taint=agent --status-taint=draining --startup-taint-prefix=boot/")
	type outcome struct{ Kept, Starting bool }
	for key, want := range map[string]outcome{
		"gpu":                   {Kept: true},
		"agent":                 {Starting: true},
		"boot/disk":             {Starting: true},
		nodegroup.ReservedTaint: {Starting: true},
		"draining":              {},
		StatusTaintPrefix + "x": {},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: key}}}}
		got := outcome{
			Kept:     len(options.Sanitize(node).Spec.Taints) == 1,
			Starting: options.HasStartupTaint(node.Spec.Taints),
		}
		if got != want {
			t.Errorf("taint %s: got %+v, want %+v", key, got, want)
		}
	}
}

func TestSimilarSets(t *testing.T) {
	var templates []*corev1.Node
	for _, g := range []struct{ name, cpu, memory string }{
		{"a", "4", "100Gi"}, {"b", "8", "100Gi"}, {"c", "4", "101Gi"}, {"d", "4", "110Gi"},
	} {
		spec := nodegroup.Spec{
			Name:      g.name,
			Labels:    map[string]string{corev1.LabelTopologyZone: g.name, "pool": g.memory},
			Resources: corev1.ResourceList{"cpu": resource.MustParse(g.cpu), "memory": resource.MustParse(g.memory)},
		}
		templates = append(templates, spec.Template(g.name))
	}
	const ignoring = " --balancing-ignore-label=pool --balancing-ignore-label=" + nodegroup.GroupLabel
	for flags, want := range map[string][][]int{
		ignoring:                        nil,
		"--balance-similar-node-groups": nil,
		"--balance-similar-node-groups" + ignoring:             {{0, 2}},
		"--balance-similar-node-groups --balancing-label=pool": {{0, 1}},
	} {
		if diff := cmp.Diff(want, parse(t, flags).SimilarSets(templates)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", flags, diff)
		}
	}
}
