package quotaguard

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/quotamark/quotamark/nodegroup"
)

func tolerating(toleration corev1.Toleration) podOption {
	return func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{toleration} }
}

var toleratingAll = tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists})

func delayed(p *corev1.Pod) {
	p.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/pod-scale-up-delay": "100h"}
}

func TestWhenNodesAreReserved(t *testing.T) {
	for name, c := range map[string]struct {
		others part
		want   bool
	}{
		"pods over their quota fit the group": {podsIn("b", 2, "cpu=4"), true},
		"though within their scale-up delay":  {podsIn("b", 2, "cpu=4", delayed), true},
		"there are none":                      {podsIn("c", 2, "cpu=4"), false},
		"they do not fit":                     {podsIn("b", 2, "cpu=5"), false},
		"they tolerate every taint":           {podsIn("b", 2, "cpu=4", toleratingAll), false},
	} {
		t.Run(name, func(t *testing.T) {
			s := snapshot(groupOf("g", "cpu=4"), quotaIn("b", "cpu=0"), podsIn("a", 1, "cpu=4"), c.others)
			approval, err := NewRound(nil).Check(s, "g", 1)
			if err != nil || approval.Reserve != c.want {
				t.Errorf("got Reserve %t and error %v, want Reserve %t", approval.Reserve, err, c.want)
			}
		})
	}
}

// Each node that is granted for a pod of namespace a is taken by one that is over its quota.
func TestAPodJustifiesFewNodesWhileOthersTakeThem(t *testing.T) {
	withToleration := tolerating(corev1.Toleration{Key: nodegroup.ReservedTaint, Value: "grant"})
	replaced := func(p *corev1.Pod) {
		withToleration(p)
		p.UID = uuid.NewUUID()
		p.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: "same", Controller: new(true)}}
	}
	for name, c := range map[string]struct {
		mayReserve    bool
		pod           podOption
		rivalPriority int32
		step          time.Duration
		want          int
	}{
		"reserved":                   {true, withToleration, 0, time.Minute, 3},
		"not reserved":               {false, withToleration, 0, time.Minute, 1},
		"its toleration was refused": {true, ofApp, 0, time.Minute, 1},
		"preempted and replaced":     {true, replaced, 1, time.Minute, 1},
		"again after 15 minutes":     {false, withToleration, 0, 5 * time.Minute, 4},
	} {
		t.Run(name, func(t *testing.T) {
			var history History
			var reason Reason
			nodes := 0
			for step := range 10 {
				s := snapshot(podsIn("a", 1, "cpu=4", c.pod), groupOf("g", "cpu=4", withNodes(nodes)),
					quotaIn("b", "cpu=0"), podsIn("b", 1, "cpu=4", priority(c.rivalPriority)))
				for i := range nodes {
					podsIn("b", 1, "cpu=4", on(fmt.Sprint("g-", i)))(s)
				}
				s.Now, s.History = now.Add(time.Duration(step)*c.step), history
				verdict := Evaluate(s)
				round := NewRound(verdict)
				if approval, err := round.Check(s, "g", 1); err == nil {
					approval.Reserve = approval.Reserve && c.mayReserve
					approval.Nodes = []string{fmt.Sprint("g-", nodes)}
					round.Granted(approval)
					nodes++
				} else {
					reason = verdict.Waiting()[0].Reason
				}
				history = round.History()
			}
			if nodes != c.want || reason != NodeTaken {
				t.Errorf("got %d nodes and the reason %q, want %d and %q", nodes, reason, c.want, NodeTaken)
			}
		})
	}
}

func reservedBy(grant string) nodeOption {
	return func(i *nodegroup.Instance) {
		i.Node.Spec.Taints = []corev1.Taint{
			{Key: nodegroup.ReservedTaint, Value: grant, Effect: corev1.TaintEffectNoSchedule},
		}
		i.Ordered = now.Add(-time.Minute)
	}
}

// First fit would put the small pod on the large node, and leave the small node to the pods over quota.
func TestATolerationGoesToThePodThatJustifiedTheNode(t *testing.T) {
	s := snapshot(groupOf("large", "cpu=4"), groupOf("small", "cpu=1"), podsIn("a", 1, "cpu=1"),
		quotaIn("b", "cpu=0"), podsIn("b", 1, "cpu=1"))
	grant := func(g *Group) {
		round := NewRound(Evaluate(s))
		approval := must(round.Check(s, g.Name, 1))
		approval.Nodes = []string{g.Name + "-0"}
		round.Granted(approval)
		s.History = round.History()
		withNodes(1, reservedBy(g.Name), readyFor(0))(g)
	}
	grant(&s.Groups[1])
	podsIn("a", 1, "cpu=4")(s)
	grant(&s.Groups[0])

	got := map[string]string{}
	for _, r := range Evaluate(s).Reservations() {
		got[r.Taint.Value] = fmt.Sprint(r.Pods, r.Release)
	}
	if diff := cmp.Diff(map[string]string{"small": "[a/pod-0] []", "large": "[a/pod-2] []"}, got); diff != "" {
		t.Errorf("the pods that need a toleration and the nodes to release, by grant (-want +got):\n%s", diff)
	}
}

func TestReservations(t *testing.T) {
	withToleration := tolerating(corev1.Toleration{Key: nodegroup.ReservedTaint, Value: "grant"})
	notReady := func(i *nodegroup.Instance) { i.Node.Status.Conditions[0].Status = corev1.ConditionFalse }
	for name, c := range map[string]struct {
		node nodeOption
		pod  part
		want string
	}{
		"only the eligible pod gets the toleration": {
			readyFor(time.Second), podsIn("a", 1, "cpu=2"), "tolerate [a/pod-0], release []",
		},
		"and only once": {
			readyFor(time.Second), podsIn("a", 1, "cpu=2", withToleration), "tolerate [], release []",
		},
		"the taint goes when it is bound": {
			readyFor(time.Second), podsIn("a", 1, "cpu=2", on("g-0")), "tolerate [], release [g-0]",
		},
		"or 30 seconds after Ready": {
			readyFor(30 * time.Second), podsIn("a", 1, "cpu=2", withToleration), "tolerate [], release [g-0]",
		},
		"but never before the node is Ready": {
			notReady, podsIn("a", 0, ""), "tolerate [], release []",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := snapshot(groupOf("g", "cpu=4", withNodes(1, reservedBy("grant"), c.node)), c.pod,
				quotaIn("b", "cpu=0"), podsIn("b", 1, "cpu=2"))
			var got []string
			for _, r := range Evaluate(s).Reservations() {
				got = append(got, fmt.Sprintf("tolerate %v, release %v", r.Pods, r.Release))
			}
			if diff := cmp.Diff([]string{c.want}, got); diff != "" {
				t.Errorf("reservations (-want +got):\n%s", diff)
			}
		})
	}
}
