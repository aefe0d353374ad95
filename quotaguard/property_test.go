package quotaguard

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// model is a cluster in plain integers, which the test keeps by itself.
type model struct {
	// limits is in cores, for namespaces a and b and for w, the workspace over both.
	limits map[string]int
	// elsewhere is the cores that each namespace's pods hold on other nodes.
	elsewhere map[string]int
	groups    []*modelGroup
}

type modelGroup struct {
	name, namespace      string
	cores, live, leaving int
}

const modelMaxSize = 6

func (m *model) snapshot() *Snapshot {
	parts := []part{workspace("w", "ab", fmt.Sprint("cpu=", m.limits["w"]))}
	for _, namespace := range []string{"a", "b"} {
		parts = append(parts,
			quotaIn(namespace, fmt.Sprint("requests.cpu=", m.limits[namespace])),
			podsIn(namespace, m.elsewhere[namespace], "cpu=1", on("other")))
	}
	for _, g := range m.groups {
		parts = append(parts,
			groupOf(g.name, fmt.Sprint("cpu=", g.cores), forNamespace(g.namespace), sized(0, modelMaxSize),
				withNodes(g.live/2), withNodes(g.live-g.live/2, starting), withNodes(g.leaving, deleting)))
	}
	return snapshot(parts...)
}

func (m *model) fits(target *modelGroup, count int) bool {
	used := map[string]int{"a": m.elsewhere["a"], "b": m.elsewhere["b"]}
	for _, g := range m.groups {
		used[g.namespace] += (g.live + g.leaving) * g.cores
	}
	more := count * target.cores
	return target.live+count <= modelMaxSize &&
		used[target.namespace]+more <= m.limits[target.namespace] &&
		used["a"]+used["b"]+more <= m.limits["w"]
}

// A request is granted exactly when it keeps every footprint within its limit,
// and that is exactly when it is within the headroom, whatever came before.
func TestGrantsAreExactlyWhatFits(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := &model{limits: map[string]int{"a": 20, "b": 20, "w": 30}, elsewhere: map[string]int{}}
		for i := range 3 {
			m.groups = append(m.groups, &modelGroup{
				name:      fmt.Sprint("g", i),
				namespace: []string{"a", "b"}[i%2],
				cores:     1 + random.IntN(6),
			})
		}
		round := NewRound(nil)
		for step := range 60 {
			i := random.IntN(len(m.groups))
			g := m.groups[i]
			switch random.IntN(9) {
			case 0:
				m.limits[[]string{"a", "b", "w"}[random.IntN(3)]] = random.IntN(50)
			case 1:
				m.elsewhere[g.namespace] = random.IntN(6)
			case 2:
				gone := random.IntN(g.live + 1)
				g.live, g.leaving = g.live-gone, g.leaving+gone
			case 3:
				g.leaving = 0
			case 4:
				round = NewRound(Evaluate(m.snapshot()))
			default:
				s, count := m.snapshot(), 1+random.IntN(3)
				approval, err := round.Check(s, g.name, count)
				granted, headroom := err == nil, Evaluate(s).Groups[i].Headroom
				if granted != m.fits(g, count) || granted != (count <= headroom) {
					t.Fatalf("seed %d, step %d: %d more for %+v under %v: got the error %v and a headroom of %d, "+
						"want both to agree with the model, in which fits is %t",
						seed, step, count, *g, m.limits, err, headroom, m.fits(g, count))
				}
				outcomes[granted]++
				if granted {
					round.Granted(approval)
					g.live += count
				}
			}
		}
	}
	if outcomes[true] < 500 || outcomes[false] < 500 {
		t.Errorf("got %d grants and %d refusals, want at least 500 of each", outcomes[true], outcomes[false])
	}
}
