package auditor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/nodegroup"
)

// past builds an auditor's history for namespace a and group g, without a cluster.
type fixture struct {
	*Auditor
	group *nodegroup.Spec
}

func cores(n string) corev1.ResourceList { return corev1.ResourceList{"cpu": resource.MustParse(n)} }

func newFixture(tenant, limit string) fixture {
	group := &nodegroup.Spec{Name: "g", MaxSize: 99, Tenant: nodegroup.Tenant{Namespace: tenant}, Resources: cores("4")}
	p := fixture{New(Config{ScanInterval: 10 * time.Second, Groups: []*nodegroup.Spec{group}}), group}
	p.namespaces.record("a", &namespace{}, period{})
	return p.limit(cores(limit), time.Time{})
}

func (p fixture) limit(hard corev1.ResourceList, since time.Time) fixture {
	p.quotas.record("a/q", new(newQuota("a", "q", corev1.ResourceQuotaSpec{Hard: hard})), p.noteChange(since))
	return p
}

func (p fixture) pods(count int, size, node string, options ...func(*corev1.Pod)) fixture {
	for range count {
		container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: cores(size)}}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "a", UID: types.UID(fmt.Sprint(len(p.history.pods)))},
			Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{container}},
		}
		for _, option := range options {
			option(pod)
		}
		p.onPod(change[*corev1.Pod]{object: pod})
	}
	return p
}

func deletedAgo(ago time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(-ago)))
		pod.DeletionGracePeriodSeconds = new(int64(30))
	}
}

func (p fixture) granted(count int) fixture {
	for range count {
		name := fmt.Sprint("earlier-", len(p.nodes))
		p.onGrant(&grant{Group: "g", Names: names{name}, Time: time.Now().Add(-time.Millisecond)}, time.Time{})
	}
	return p
}

// cancelled adds a node whose grant was cancelled, and which still registered the given time ago.
func (p fixture) cancelled(registered time.Duration) fixture {
	long := time.Now().Add(-time.Hour)
	late := &node{spec: p.group, granted: long, removed: long, registered: time.Now().Add(-registered)}
	p.indexNode(late, p.group.Tenant)
	return p
}

func (p fixture) withNode(object *corev1.Node) fixture {
	p.onNode(change[*corev1.Node]{object: object})
	return p
}

func (p fixture) withGroup(change func(*nodegroup.Spec)) fixture {
	change(p.group)
	return p
}

func TestTheLargestGrantThatPasses(t *testing.T) {
	formerGroup := &nodegroup.Spec{Name: "former", Tenant: nodegroup.Tenant{Namespace: "a"}, Resources: cores("8")}
	withClaim := func(pod *corev1.Pod) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	}
	const startupTaint = "startup-taint.cluster-autoscaler.kubernetes.io/x"
	pastGracePeriod := deletedAgo(time.Minute)
	tainted := func(key string) func(*nodegroup.Spec) {
		return func(g *nodegroup.Spec) { g.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}} }
	}
	silentGPUs := newFixture("a", "99").withGroup(func(g *nodegroup.Spec) {
		g.Resources["x.io/gpu"] = resource.MustParse("2")
	})
	silentGPUs.quotas = timelines[quota]{}
	silentGPUs.limit(corev1.ResourceList{"requests.x.io/gpu": resource.MustParse("6")}, time.Time{})
	silent := silentGPUs.group.Template("silent")
	silent.Status.Allocatable, silent.Status.Capacity = cores("4"), cores("4")

	grownDaemons := newFixture("", "20").pods(4, "2", "").pods(1, "1", "other", func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", UID: "agent", Controller: new(true)}}
	})
	agent := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{UID: "agent"}}
	grownDaemons.onDaemonSet(change[*appsv1.DaemonSet]{object: agent})

	for name, c := range map[string]struct {
		fixture fixture
		want    int
	}{
		"whole nodes within the limit":           {newFixture("a", "19"), 4},
		"earlier grants count in full":           {newFixture("a", "20").granted(3), 2},
		"a cancelled node that registers counts": {newFixture("a", "20").cancelled(time.Minute), 4},
		"but not before a watch can show it":     {newFixture("a", "20").cancelled(-time.Minute), 5},
		"a node counts by its own label":         {newFixture("a", "20").withNode(formerGroup.Template("old")), 3},
		"and for GPUs that it does not show":     {silentGPUs.withNode(silent), 2},
		"pods on other nodes are charged":        {newFixture("a", "20").pods(1, "9", "other"), 2},
		"while they are being deleted":           {newFixture("a", "20").pods(1, "9", "other", deletedAgo(0)), 2},
		"but not past their grace period":        {newFixture("a", "20").pods(1, "9", "other", pastGracePeriod), 5},
		"absurd pods do not wrap round":          {newFixture("a", "20").pods(40, "1E", "other"), 0},
		"nor does an absurd limit":               {newFixture("", "1E").pods(6, "2", ""), 3},
		"nor both for a shared group":            {newFixture("", "20").pods(40, "1E", "other").pods(6, "2", ""), 0},
		"a quota lowered just now is forgiven":   {newFixture("a", "20").limit(cores("4"), time.Now()), 5},
		"a tenant that does not exist gets none": {newFixture("b", "20"), 0},
		"shared nodes need pods":                 {newFixture("", "20"), 0},
		"only those within quota count":          {newFixture("", "20").pods(100, "2", ""), 5},
		"on top of the bound ones":               {newFixture("", "20").pods(4, "2", "other").pods(100, "2", ""), 3},
		"less the nodes on their way":            {newFixture("", "20").pods(100, "2", "").granted(4), 1},
		"a pod that fits no node earns none":     {newFixture("", "20").pods(2, "5", ""), 0},
		"nor one that a taint keeps off":         {newFixture("", "20").pods(2, "2", "").withGroup(tainted("x")), 0},
		"unless that is a startup taint": {
			newFixture("", "20").pods(2, "2", "").withGroup(tainted(startupTaint)), 1,
		},
		"a pod with a volume may need its own node": {newFixture("", "20").pods(3, "1", "", withClaim), 3},
		"daemons take what their pods really do":    {grownDaemons, 4},
	} {
		t.Run(name, func(t *testing.T) {
			c.fixture.wantLargestGrant(t, c.want)
		})
	}
}

func (p fixture) wantLargestGrant(t *testing.T, want int) {
	t.Helper()
	g := &grant{Group: "g", Time: time.Now(), spec: p.group}
	for len(g.Names) < 50 {
		g.Names = append(g.Names, fmt.Sprint("node-", len(g.Names)))
		if violation := p.judgeGrant(g); violation != nil {
			if violation.Node != fmt.Sprint("node-", want) {
				t.Errorf("the first node that breaks the promise is %s, want node-%d: %s",
					violation.Node, want, violation.Message)
			}
			return
		}
	}
	t.Errorf("got no violation for a grant of %d nodes, want one at node-%d", len(g.Names), want)
}

func TestARunawayFailsAtTheFourthNodeForOnePod(t *testing.T) {
	elsewhere := func(pod *corev1.Pod) { pod.Namespace = "b" }
	for name, c := range map[string]struct {
		limit       string
		podsInQuota int
		want        int
	}{
		"one pod":                     {"4", 1, 3},
		"two pods":                    {"4", 2, 6},
		"the takers are within quota": {"1000", 1, 20},
	} {
		t.Run(name, func(t *testing.T) {
			p := newFixture("", c.limit).pods(30, "4", "").pods(1, "4", "other").pods(c.podsInQuota, "4", "", elsewhere)
			passed := 0
			for ; passed < 20; passed++ {
				name := fmt.Sprint("node-", passed)
				g := &grant{Group: "g", Names: names{name}, Time: time.Now()}
				p.onGrant(g, time.Time{})
				if violation := p.judgeGrant(g); violation != nil {
					if !strings.Contains(violation.Message, "pods over quota a/q had taken") {
						t.Errorf("got %q, want it to name the quota whose pods took the nodes", violation.Message)
					}
					break
				}
				taker := p.history.pods[types.UID(fmt.Sprint(passed))].DeepCopy()
				taker.Spec.NodeName = name
				p.withNode(p.group.Template(name)).onPod(change[*corev1.Pod]{object: taker})
			}
			if passed != c.want {
				t.Errorf("%d grants passed, want %d", passed, c.want)
			}
		})
	}
}

func TestANodeMustNotBeLargerThanItsGrant(t *testing.T) {
	p := newFixture("a", "20").granted(1)
	if violation := p.judgeNode("earlier-0", p.nodes["earlier-0"], amountsOf(cores("4"))); violation != nil {
		t.Errorf("a node of the granted size: got the violation %q, want none", violation.Message)
	}
	want := "node earlier-0 joined group g with 16 cpu, but was granted with 4"
	got := p.judgeNode("earlier-0", p.nodes["earlier-0"], amountsOf(cores("16")))
	if got == nil || got.Message != want {
		t.Errorf("got %+v, want %q", got, want)
	}
}

func TestRunsOfNamesInTheLedger(t *testing.T) {
	p := newFixture("a", "20")
	p.onLedger(change[*corev1.ConfigMap]{object: &corev1.ConfigMap{Data: map[string]string{"ledger.json": `{
		"grants": [{"group": "g", "names": ["g-000000ay+2", "g-other"], "time": "2026-01-01T00:00:00Z"}],
		"removals": [{"group": "g", "names": ["g-000000az+1"]}]}`}}})
	removed := map[string]bool{}
	for name, n := range p.nodes {
		removed[name] = !n.removed.IsZero()
	}
	want := map[string]bool{"g-000000ay": false, "g-000000az": true, "g-000000b0": true, "g-other": false}
	if diff := cmp.Diff(want, removed); diff != "" {
		t.Errorf("granted nodes, and whether each is removed (-want +got):\n%s", diff)
	}
}
