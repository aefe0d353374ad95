package quotaguard

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

var balancing = withFlags(
	"--balance-similar-node-groups", "--balancing-ignore-label="+nodegroup.GroupLabel, "--balancing-ignore-label=zone",
)

func needingZone(zone string) podOption {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"zone": zone} }
}

// zones adds the similar groups x, y and z. Only x gets the options that follow the first.
func zones(all groupOption, onlyX ...groupOption) part {
	return func(s *Snapshot) {
		groupOf("x", "cpu=4", append([]groupOption{inZone("x"), all}, onlyX...)...)(s)
		groupOf("y", "cpu=4", inZone("y"), all)(s)
		groupOf("z", "cpu=4", inZone("z"), all)(s)
	}
}

func sharesOf(v *Verdict) (shares []int) {
	for _, g := range v.Groups {
		shares = append(shares, g.Share)
	}
	return shares
}

func TestShares(t *testing.T) {
	dedicated, shared := forNamespace("a"), forNamespace("")
	for name, c := range map[string]struct {
		given []part
		want  []int
	}{
		"without balancing each shows all": {
			[]part{zones(dedicated), quotaIn("a", "cpu=24")}, []int{6, 6, 6},
		},
		"one budget is divided": {
			[]part{balancing, zones(dedicated), quotaIn("a", "cpu=24")}, []int{2, 2, 2},
		},
		"the smallest come first": {
			[]part{balancing, zones(dedicated, withNodes(2)), quotaIn("a", "cpu=24")}, []int{0, 2, 2},
		},
		"what one cannot use goes to others": {
			[]part{balancing, zones(dedicated, sized(0, 1)), quotaIn("a", "cpu=28")}, []int{1, 3, 3},
		},
		"the same pods are divided": {
			[]part{balancing, zones(shared), quotaIn("a", "cpu=99"), podsIn("a", 8, "cpu=2")}, []int{2, 1, 1},
		},
		"a group that a pod alone can use comes before the smallest": {
			[]part{
				balancing, zones(dedicated, withNodes(1)), quotaIn("a", "cpu=8"), podsIn("a", 1, "cpu=4", on("x-0")),
				podsIn("a", 1, "cpu=4", needingZone("x")),
			},
			[]int{1, 0, 0},
		},
		"real nodes are alike although a label has been added since": {
			[]part{
				balancing, quotaIn("a", "cpu=24"), groupOf("x", "cpu=4", dedicated, withNodes(1)),
				groupOf("y", "cpu=4", dedicated, withNodes(1),
					func(g *Group) { g.Labels = map[string]string{"new": ""} }),
			},
			[]int{2, 2},
		},
		"groups of other sizes keep their headroom": {
			[]part{
				balancing, groupOf("x", "cpu=4", dedicated), groupOf("y", "cpu=8", dedicated), quotaIn("a", "cpu=24"),
			},
			[]int{6, 3},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, sharesOf(Evaluate(snapshot(c.given...)))); diff != "" {
				t.Errorf("shares (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAnUnusedShareMovesOn(t *testing.T) {
	tainted := func(g *Group) { g.Taints = []corev1.Taint{{Key: "x", Effect: corev1.TaintEffectNoSchedule}} }
	for name, c := range map[string]struct {
		groups part
		want   [][]int
	}{
		"through all groups": {
			zones(forNamespace("")), [][]int{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {1, 0, 0}},
		},
		"through those that a pod can use": {
			zones(forNamespace("a"), tainted), [][]int{{0, 1, 0}, {0, 0, 1}, {0, 1, 0}, {0, 0, 1}},
		},
	} {
		var got [][]int
		s := snapshot(balancing, c.groups, quotaIn("a", "cpu=4"), podsIn("a", 1, "cpu=4"))
		for range c.want {
			verdict := Evaluate(s)
			got = append(got, sharesOf(verdict))
			s.History = NewRound(verdict).History()
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: shares in each round (-want +got):\n%s", name, diff)
		}
	}
}

// cluster-autoscaler may ask for every share in one round, in any order.
func TestEveryShareIsGranted(t *testing.T) {
	granted := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		tenant := forNamespace([]string{"", "a"}[random.IntN(2)])
		parts := []part{
			balancing, zones(tenant, withNodes(random.IntN(3))), quotaIn("a", fmt.Sprint("cpu=", random.IntN(50))),
		}
		if i := random.IntN(6); i < 3 {
			parts = append(parts, func(s *Snapshot) { s.Groups[i].RoundUp = true })
		}
		constraints := []podOption{ofApp, hostPort, needingZone("x"), needingZone("y"), spreadOver("zone", 3)}
		for range random.IntN(5) {
			constraint := constraints[random.IntN(len(constraints))]
			parts = append(parts, podsIn("a", 1+random.IntN(6), fmt.Sprint("cpu=", 1+random.IntN(4)), constraint))
		}
		verdict := Evaluate(snapshot(parts...))
		round, s := NewRound(verdict), snapshot(parts...)
		for _, i := range random.Perm(3) {
			g := verdict.Groups[i]
			if g.Share == 0 {
				continue
			}
			approval, err := round.Check(s, g.Name, g.Share)
			if err != nil {
				t.Fatalf("seed %d: got %v, want each of the shares %v granted", seed, err, sharesOf(verdict))
			}
			round.Granted(approval)
			withNodes(g.Share, starting)(&s.Groups[i])
			granted++
		}
	}
	if granted < 400 {
		t.Errorf("got %d shares to ask for, want at least 400", granted)
	}
}
