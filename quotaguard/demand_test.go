package quotaguard

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

func priority(value int32) podOption { return func(p *corev1.Pod) { p.Spec.Priority = &value } }

func gated(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "wait"}} }

func withDeadline(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(60)) }

func hostPort(p *corev1.Pod) { p.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} }

func ofDaemonSet(p *corev1.Pod) {
	p.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: "agent", Controller: new(true)}}
}

func ofApp(p *corev1.Pod) { p.Labels = map[string]string{"app": "x"} }

var appSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "x"}}

// repelling gives a pod anti-affinity to the pods of ofApp, in any namespace.
func repelling(p *corev1.Pod) {
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: appSelector, NamespaceSelector: &metav1.LabelSelector{}},
		},
	}}
}

func spreadOver(key string, minDomains int32) podOption {
	return func(p *corev1.Pod) {
		ofApp(p)
		p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			TopologyKey:       key,
			MaxSkew:           1,
			MinDomains:        &minDomains,
			LabelSelector:     appSelector,
			WhenUnsatisfiable: corev1.DoNotSchedule,
		}}
	}
}

// otherScheduler makes a pod one that is not plain, for a reason that no filter sees.
func otherScheduler(p *corev1.Pod) { p.Spec.SchedulerName = "other" }

func claiming(name string) podOption {
	return func(p *corev1.Pod) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}
		p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
	}
}

func unboundClaim(name string, mode storagev1.VolumeBindingMode) part {
	return func(s *Snapshot) {
		s.StorageClasses = append(s.StorageClasses, &storagev1.StorageClass{
			ObjectMeta:        metav1.ObjectMeta{Name: name},
			Provisioner:       "disk.example.org",
			VolumeBindingMode: &mode,
		})
		s.Claims = append(s.Claims, &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name},
			Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: &name},
		})
	}
}

func daemonSet(limits string) part {
	return func(s *Snapshot) {
		d := &appsv1.DaemonSet{}
		d.Spec.Template.Spec.Containers = []corev1.Container{
			{Resources: corev1.ResourceRequirements{Limits: list(limits)}},
		}
		s.DaemonSets = append(s.DaemonSets, d)
	}
}

func inZone(zone string) groupOption {
	return func(g *Group) { g.Labels = map[string]string{"zone": zone} }
}

func readyFor(d time.Duration) nodeOption {
	return func(i *nodegroup.Instance) { i.Node.Status.Conditions[0].LastTransitionTime.Time = now.Add(-d) }
}

func cordoned(i *nodegroup.Instance) { i.Node.Spec.Unschedulable = true }

func tainted(key string) nodeOption {
	return func(i *nodegroup.Instance) {
		i.Node.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
	}
}

func failing(i *nodegroup.Instance) { i.Failure = &nodegroup.Failure{Message: "no room"} }

func orderedAgo(d time.Duration) nodeOption {
	return func(i *nodegroup.Instance) { i.Ordered = now.Add(-d) }
}

func TestDemand(t *testing.T) {
	pool, roomy, fourPods := groupOf("g", "cpu=4"), quotaIn("a", "cpu=1000"), podsIn("a", 4, "cpu=2")
	one := func(n int) map[string]int { return map[string]int{"g": n} }
	withTwin := func(nodes groupOption, want int) ruleCase {
		return ruleCase{
			given: []part{pool, groupOf("twin", "cpu=4", sized(0, 1), nodes), roomy, fourPods},
			want:  map[string]int{"g": want, "twin": 0},
		}
	}
	runRuleCases(t, map[string]ruleCase{
		"with no limit on pods anywhere, only maxSize holds": {
			given: []part{pool, quotaIn("a", "services=1 limits.nvidia.com/gpu=1")}, want: one(100),
		},
		"a quota anywhere makes growth need pods": {
			given: []part{pool, quotaIn("c", "pods=1"), fourPods}, want: one(2),
		},
		"growth to minSize needs none": {
			given: []part{groupOf("g", "cpu=4", sized(3, 9), withNodes(1)), roomy}, want: one(2),
		},
		"pods past the quota earn nothing, and get a warning": {
			given: []part{pool, quotaIn("a", "cpu=10"), podsIn("a", 1, "cpu=2", on("other")), podsIn("a", 9, "cpu=2")},
			want:  one(2), warning: "pods exist over quota a/q0",
		},
		"a pod that is too big is skipped, and a smaller one after it counts": {
			given: []part{pool, quotaIn("a", "cpu=5"), podsIn("a", 2, "cpu=4"), podsIn("a", 1, "cpu=1")}, want: one(2),
		},
		"a key that the pod does not use cannot refuse it": {
			given: []part{
				pool, quotaIn("a", "requests.nvidia.com/gpu=0"), podsIn("a", 1, "nvidia.com/gpu=1", on("other")),
				fourPods,
			},
			want: one(2),
		},
		"a workspace is shared out across its namespaces": {
			given: []part{pool, workspace("w", "ab", "pods=5"), fourPods, podsIn("b", 4, "cpu=2")}, want: one(3),
		},
		"a scope picks its pods": {
			given: []part{
				pool, quotaIn("a", "pods=0", corev1.ResourceQuotaScopeTerminating), fourPods,
				podsIn("a", 4, "cpu=2", withDeadline),
			},
			want: one(2),
		},
		"a hopeless pod does not use up the turn": {
			given: []part{pool, quotaIn("a", "cpu=8"), podsIn("a", 1, "cpu=8", priority(9)), fourPods}, want: one(2),
		},
		"nor does one whose only group is full": {
			given: []part{
				pool, groupOf("big", "cpu=8", sized(0, 0)), quotaIn("a", "cpu=8"), podsIn("a", 1, "cpu=8"), fourPods,
			},
			want: map[string]int{"g": 2, "big": 0},
		},
		"nor one that fits only a group which grows for another tenant": {
			given: []part{
				pool, groupOf("big", "cpu=8", forNamespace("b")),
				quotaIn("b", "cpu=99", corev1.ResourceQuotaScopeTerminating),
				quotaIn("a", "cpu=8"), podsIn("a", 1, "cpu=8"), fourPods,
			},
			want: map[string]int{"g": 2, "big": 0},
		},
		"anti-affinity leaves the room to the pods that it does not select": {
			given: []part{
				groupOf("g", "cpu=4", withNodes(1)), roomy, podsIn("b", 1, "", on("g-0"), repelling), fourPods,
			},
			want: one(1),
		},
		"pods that the autoscaler ignores earn nothing": {
			given: []part{
				pool, roomy, podsIn("a", 1, "cpu=4", gated), podsIn("a", 1, "cpu=4", priority(-11)),
				podsIn("a", 1, "cpu=4", priority(-10)),
			},
			want: one(1),
		},
		"only a claim that waits for its consumer lets a pod count": {
			given: []part{
				pool, roomy, unboundClaim("late", storagev1.VolumeBindingWaitForFirstConsumer),
				unboundClaim("now", storagev1.VolumeBindingImmediate),
				podsIn("a", 1, "cpu=4", claiming("late")), podsIn("a", 2, "cpu=4", claiming("now")),
				podsIn("a", 4, "cpu=4", claiming("missing")),
			},
			want: one(1),
		},
		"a DaemonSet's limit is its request": {given: []part{pool, roomy, daemonSet("cpu=1"), fourPods}, want: one(4)},
		"a daemon that only the newest node runs is no load on a new one": {
			given: []part{
				groupOf("g", "cpu=4", withNodes(1, tainted("x")), withNodes(1, readyFor(time.Hour))), roomy,
				podsIn("b", 1, "cpu=1", on("g-1"), ofDaemonSet), podsIn("a", 1, "cpu=4"),
			},
			want: one(1),
		},
		"own room is taken first": {
			given: []part{groupOf("g", "cpu=4", withNodes(1)), roomy, fourPods}, want: one(1),
		},
		"cordoned and tainted nodes are no room": {
			given: []part{groupOf("g", "cpu=4", withNodes(1, cordoned), withNodes(1, tainted("x"))), roomy, fourPods},
			want:  one(2),
		},
		"a node is no room for the pods that it repels": {
			given: []part{
				groupOf("g", "cpu=4", withNodes(1, readyFor(0))), roomy, podsIn("b", 1, "", on("g-0"), repelling),
				podsIn("a", 4, "cpu=2", ofApp),
			},
			want: one(2),
		},
		"another group's starting node is room": withTwin(withNodes(1, starting), 1),
		"so is one that has just become Ready":  withTwin(withNodes(1, readyFor(29*time.Second)), 1),
		"or still has its not-ready taint": withTwin(
			withNodes(1, tainted(corev1.TaintNodeNotReady), orderedAgo(0)), 1),
		"but not one that has settled":            withTwin(withNodes(1, readyFor(30*time.Second)), 2),
		"nor one that has failed":                 withTwin(withNodes(1, starting, failing), 2),
		"nor one that has been starting too long": withTwin(withNodes(1, starting, orderedAgo(16*time.Minute)), 2),
		"a pod that must spread takes no room in a zone that has its share": {
			given: []part{
				groupOf("g", "cpu=4", inZone("x")), groupOf("same", "cpu=4", inZone("y")),
				groupOf("y", "cpu=4", inZone("y"), withNodes(1, starting)),
				roomy, podsIn("a", 2, "cpu=2", spreadOver("zone", 2)),
			},
			want: map[string]int{"g": 1, "same": 0, "y": 0},
		},
		"small pods that spread by hostname share a node": {
			given: []part{
				pool, quotaIn("a", "cpu=4"), podsIn("a", 40, "cpu=100m", spreadOver(corev1.LabelHostname, 1)),
			},
			want: one(1),
		},
		"a host port needs a node on which it is free": {
			given: []part{
				groupOf("g", "cpu=4", withNodes(2, readyFor(0))), roomy, podsIn("b", 1, "", on("g-0"), hostPort),
				podsIn("b", 1, "", on("g-1")), podsIn("a", 3, "cpu=1", hostPort),
			},
			want: one(2),
		},
		"a pod within its scale-up delay is ignored": {
			given: []part{pool, roomy, fourPods, withFlags("--new-pod-scale-up-delay=3h")}, want: one(0),
		},
		"a node with a startup taint is still starting": withTwin(
			withNodes(1, tainted(nodegroup.ReservedTaint), orderedAgo(0)), 1),
		"a dedicated group under a scoped quota counts only its tenant's pods": {
			given: []part{
				groupOf("g", "cpu=4", forNamespace("a")),
				quotaIn("a", "cpu=99", corev1.ResourceQuotaScopeNotTerminating), fourPods, podsIn("b", 9, "cpu=2"),
			},
			want: one(2),
		},
		"a scoped limit on what the node lacks leaves the ceiling alone": {
			given: []part{
				groupOf("g", "cpu=4", forNamespace("a")), quotaIn("a", "cpu=12"),
				quotaIn("a", "requests.nvidia.com/gpu=1", corev1.ResourceQuotaScopeTerminating),
			},
			want: one(3),
		},
	})
}

func TestEvidenceBeatsTheModel(t *testing.T) {
	markedAgo := func(d time.Duration) podOption {
		return func(p *corev1.Pod) { p.Status.Conditions[0].LastTransitionTime.Time = now.Add(-d) }
	}
	turnedAway := podsIn("a", 1, "cpu=1", otherScheduler, markedAgo(time.Minute))
	neighbour := podsIn("b", 1, "", on("g-0"))
	want := func(headroom int, node nodeOption, pods ...part) ruleCase {
		given := append(slices.Clone(pods), groupOf("g", "cpu=4", withNodes(1, node)), quotaIn("a", "cpu=99"))
		return ruleCase{given: given, want: map[string]int{"g": headroom}}
	}
	withDevice := func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }
	old, later := orderedAgo(time.Hour), orderedAgo(50*time.Second)
	proposed := func(s *Snapshot) { s.Pods[0].Proposed = true }
	runRuleCases(t, map[string]ruleCase{
		"a node that the scheduler has passed over is no room": want(1, old, turnedAway, neighbour),
		"unless it is fresh":             want(0, readyFor(time.Second), turnedAway, neighbour),
		"or has only daemons":            want(0, old, turnedAway, podsIn("b", 1, "", on("g-0"), ofDaemonSet)),
		"or was the pod's one more node": want(0, later, turnedAway, neighbour),
		"which a replica of it has not taken": want(1, later,
			turnedAway, podsIn("a", 1, "cpu=1", otherScheduler, on("g-0"))),
		"nor any pod with a device, if it needs one": want(1, later,
			podsIn("a", 1, "cpu=1", withDevice, markedAgo(time.Minute)),
			podsIn("b", 1, "cpu=2", withDevice, on("g-0"))),
		"a plain pod needs no evidence": want(0, old, podsIn("a", 1, "cpu=1"), neighbour),
		"and a proposed one has none":   want(0, old, turnedAway, neighbour, proposed),
	})
}

func TestTheLoadOfANodeIsRememberedAfterItHasGone(t *testing.T) {
	rest := []part{quotaIn("a", "cpu=99"), podsIn("a", 4, "cpu=2")}
	daemon := podsIn("b", 1, "cpu=1", on("g-0"), ofDaemonSet)
	seen := snapshot(append(rest, groupOf("g", "cpu=4", withNodes(1)), daemon)...)
	gone := snapshot(append(rest, groupOf("g", "cpu=4"))...)
	if got := Evaluate(gone).Groups[0].Headroom; got != 2 {
		t.Errorf("headroom with no history: got %d, want 2", got)
	}
	gone.History = NewRound(Evaluate(seen)).History()
	if got := Evaluate(gone).Groups[0].Headroom; got != 4 {
		t.Errorf("headroom after a daemon of 1 core was seen: got %d, want 4", got)
	}
}

func TestARoundKeepsItsPromise(t *testing.T) {
	twins := func(a, b int, rest ...part) *Snapshot {
		groupA, groupB := groupOf("a", "cpu=4", withNodes(a, starting)), groupOf("b", "cpu=4", withNodes(b, starting))
		return snapshot(append(rest, groupA, groupB)...)
	}
	limit, pending, bound := quotaIn("a", "cpu=20"), podsIn("a", 10, "cpu=2"), podsIn("a", 10, "cpu=2", on("other"))
	fit := func(round *Round, s *Snapshot, group string, count int) int {
		approval, err := round.Check(s, group, count)
		if refusal, refused := errors.AsType[*RefusalError](err); refused {
			return refusal.Fit
		}
		round.Granted(approval)
		return count
	}
	published := func() *Round { return NewRound(Evaluate(twins(0, 0, limit, pending))) }
	looser := quotaIn("a", "cpu=40")

	round := published()
	got := map[string]int{
		"pods bind after the refresh":      fit(round, twins(0, 0, limit, bound), "a", 3),
		"the twin gets what is left":       fit(round, twins(3, 0, limit, bound), "b", 5),
		"and that is granted":              fit(round, twins(3, 0, limit, bound), "b", 2),
		"then neither gets more":           fit(round, twins(3, 2, limit, pending), "a", 1),
		"a tighter quota ends the promise": fit(published(), twins(0, 0, quotaIn("a", "cpu=8"), pending), "a", 5),
		"a looser one does not":            fit(published(), twins(0, 0, looser, bound), "a", 5),
		"new pods are granted at once":     fit(published(), twins(0, 0, looser, pending, pending), "a", 10),
		"with no promise, pods must wait":  fit(NewRound(nil), twins(0, 0, limit, bound), "a", 1),
	}
	want := map[string]int{
		"pods bind after the refresh":      3,
		"the twin gets what is left":       2,
		"and that is granted":              2,
		"then neither gets more":           0,
		"a tighter quota ends the promise": 2,
		"a looser one does not":            5,
		"new pods are granted at once":     10,
		"with no promise, pods must wait":  0,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("nodes that fit (-want +got):\n%s", diff)
	}
}

func TestWhyPodsWait(t *testing.T) {
	proposed := func(s *Snapshot) {
		for _, pod := range s.Pods {
			pod.Proposed = true
		}
	}
	notStarted := func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending }
	three := podsIn("a", 3, "cpu=2")
	for name, c := range map[string]struct {
		given []part
		want  map[Reason]int
	}{
		"stranded quota": {
			[]part{groupOf("g", "cpu=4", forNamespace("a")), quotaIn("a", "cpu=6"), three},
			map[Reason]int{NodeOnItsWay: 2, QuotaCeiling: 1},
		},
		"two groups spend one budget": {
			[]part{
				groupOf("g", "cpu=4", forNamespace("a")), groupOf("h", "cpu=4", forNamespace("a")),
				quotaIn("a", "cpu=6"), three,
			},
			map[Reason]int{NodeOnItsWay: 2, QuotaCeiling: 1},
		},
		"a full group": {
			[]part{groupOf("g", "cpu=4", sized(0, 1), withNodes(1, starting)), three},
			map[Reason]int{NodeOnItsWay: 2, AtMaxSize: 1},
		},
		"a lowered quota": {
			[]part{groupOf("g", "cpu=4"), quotaIn("a", "cpu=2"), three}, map[Reason]int{NodeOnItsWay: 1, OverQuota: 2},
		},
		"manifests": {
			[]part{groupOf("g", "cpu=2", withNodes(1)), quotaIn("a", "cpu=4"), three, proposed},
			map[Reason]int{NodeOnItsWay: 1, RejectedAtAdmission: 1},
		},
		"small nodes": {[]part{groupOf("g", "cpu=1"), three}, map[Reason]int{FitsNoGroup: 3}},
		"a node that fails": {
			[]part{groupOf("g", "cpu=8", withNodes(1, starting, failing)), three}, map[Reason]int{StuckStarting: 3},
		},
		"a pod that is stuck": {
			[]part{podsIn("a", 1, "", on("other"), notStarted), podsIn("a", 1, "", gated)},
			map[Reason]int{StuckStarting: 1, Ignored: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := map[Reason]int{}
			for _, wait := range Evaluate(snapshot(c.given...)).Waiting() {
				got[wait.Reason]++
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("pods by reason (-want +got):\n%s", diff)
			}
		})
	}
}
