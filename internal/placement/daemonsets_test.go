package placement_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// daemonSet returns a DaemonSet as it is in a cluster, with a UID and a generation.
func daemonSet(name string, options ...podOption) *appsv1.DaemonSet {
	p := apiPod(name, options...)
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: name, UID: types.UID(name), Generation: 1},
		Spec:       appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{ObjectMeta: p.ObjectMeta, Spec: p.Spec}},
	}
}

// ownersOn lists the DaemonSet of each of a node's pods, with "static" or "workload" for the others.
func ownersOn(n *placement.Node) (owners []string) {
	for _, p := range n.Pods.All() {
		if p.Mirror {
			owners = append(owners, "static")
		} else {
			owners = append(owners, cmp.Or(p.DaemonSet, "workload"))
		}
	}
	return owners
}

func TestTemplateDaemons(t *testing.T) {
	type daemonSets = []*appsv1.DaemonSet
	agent := daemonSet("agent")
	logs := daemonSet("logs")
	logsInB := daemonSet("logs", selectsZone("b"))
	pinned := daemonSet("pinned", func(p *corev1.Pod) { p.Spec.NodeName = "n0" })
	critical := daemonSet("critical", func(p *corev1.Pod) { p.Spec.PriorityClassName = "system-node-critical" })
	unapplied := daemonSet("unapplied")
	unapplied.UID = ""
	deleted := daemonSet("deleted")
	deleted.DeletionTimestamp = &metav1.Time{Time: now}

	runsAgent := node("n0", running(daemon("agent"), pod("web")))
	newerRunsLogs := node("n1", readyFor(10*time.Minute), running(daemon("agent"), daemon("logs")))

	for name, c := range map[string]struct {
		sets  daemonSets
		force bool
		nodes nodes
		want  []string
	}{
		"without a sample, those that select the node": {sets: daemonSets{agent, logsInB}, want: []string{"agent"}},
		"not those that are deleted or name a node": {
			sets: daemonSets{deleted, pinned, logs}, want: []string{"logs"},
		},
		"with a sample, only those that it runs": {
			sets: daemonSets{agent, logs}, nodes: nodes{runsAgent}, want: []string{"agent"},
		},
		"force adds the others": {
			sets: daemonSets{agent, logs}, force: true, nodes: nodes{runsAgent}, want: []string{"agent", "logs"},
		},
		"node-critical and unapplied ones are always added": {
			sets: daemonSets{agent, critical, unapplied}, nodes: nodes{runsAgent},
			want: []string{"agent", "critical", "unapplied"},
		},
		"the sample's static pods, but not its terminating ones": {
			sets:  daemonSets{agent},
			nodes: nodes{node("n0", running(pod("proxy", static), daemon("agent", terminating)))},
			want:  []string{"static"},
		},
		"one that only the sample runs, if it selects the node": {
			sets: daemonSets{agent, logs}, nodes: nodes{runsAgent, newerRunsLogs}, want: []string{"agent", "logs"},
		},
		"not one that only the sample runs, if it selects other nodes": {
			sets: daemonSets{agent, logsInB}, nodes: nodes{runsAgent, newerRunsLogs}, want: []string{"agent"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := placement.NewDaemonSets(c.sets, c.force)
			template := d.Template(node("new", zone("a")).Object, d.PickSample(c.nodes, now))
			testcheck.Equal(t, "daemons", c.want, ownersOn(template))
		})
	}
}

func TestTemplateDropsASampledDaemonWhoseDaemonSetChanged(t *testing.T) {
	before := placement.NewDaemonSets([]*appsv1.DaemonSet{daemonSet("agent"), daemonSet("logs")}, false)
	sample := before.PickSample(nodes{node("n0", running(daemon("agent"), daemon("logs")))}, now)

	edited := daemonSet("logs")
	edited.Generation = 2
	after := placement.NewDaemonSets([]*appsv1.DaemonSet{daemonSet("agent"), edited}, false)
	testcheck.Equal(t, "daemons", []string{"agent"}, ownersOn(after.Template(node("new").Object, sample)))
}

func TestTemplateAttachLimitsAndDevices(t *testing.T) {
	d := placement.NewDaemonSets(nil, false)
	sampled := node("n0", attaches(3), devices(1))
	sample := d.PickSample(nodes{sampled}, now)

	template := d.Template(node("new").Object, sample)
	testcheck.Equal(t, "has the sample's CSINode", true, template.CSINode == sampled.CSINode)
	testcheck.Equal(t, "has the sample's slices", true, slices.Equal(sampled.Slices, template.Slices))

	declared := d.Template(node("new", devices(2)).Object, sample)
	testcheck.Equal(t, "devices when the labels declare them", 2, len(declared.Slices[0].Spec.Devices))
}

func TestChoiceOfSample(t *testing.T) {
	recent := readyFor(10 * time.Minute)
	cordoned := func(n *placement.Node) { n.Object.Spec.Unschedulable = true }
	deleted := func(n *placement.Node) { n.Object.DeletionTimestamp = &metav1.Time{Time: now} }
	notReady := func(n *placement.Node) { n.Object.Status.Conditions[0].Status = corev1.ConditionFalse }
	neverReported := func(n *placement.Node) { n.Object.Status.Conditions = nil }
	for name, c := range map[string]struct {
		nodes nodes
		want  string
	}{
		"the most recently Ready":      {nodes{node("old"), node("new", recent)}, "new"},
		"not one that just got Ready":  {nodes{node("old"), node("new", readyFor(30*time.Second))}, "old"},
		"not a cordoned one":           {nodes{node("old"), node("new", recent, cordoned)}, "old"},
		"not one that is deleted":      {nodes{node("old"), node("new", recent, deleted)}, "old"},
		"not one that is not Ready":    {nodes{node("old"), node("new", recent, notReady)}, "old"},
		"none if no node has reported": {nodes{node("new", neverReported)}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			got := ""
			if sample := placement.NewDaemonSets(nil, false).PickSample(c.nodes, now); sample != nil {
				got = sample.Node.Name
			}
			testcheck.Equal(t, "sampled node", c.want, got)
		})
	}
}

func TestStartingNodeRunsTheTemplatesDaemons(t *testing.T) {
	template := node("new", running(daemon("agent")))
	starting := template.StartingCopy("n0", node("n0", running(daemon("logs"), pod("web"))).Pods)

	testcheck.Equal(t, "pods of the copy", []string{"agent", "workload"}, ownersOn(starting))
	testcheck.Equal(t, "pods of the template", []string{"agent"}, ownersOn(template))
}
