package quotaguard

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testpods"
	"github.com/quotamark/quotamark/nodegroup"
)

// history is a cluster that changes at random, kept both in a State and as a plain list.
type history struct {
	random   *rand.Rand
	world    *testpods.World
	snapshot *Snapshot
	reader   PodReader
	state    State
	pods     map[string]*Pod
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func newHistory(seed uint64) *history {
	h := &history{random: rand.New(rand.NewPCG(seed, 1)), world: testpods.New("a", seed), pods: map[string]*Pod{}}
	h.snapshot = snapshot()
	h.snapshot.Claims, h.snapshot.Volumes = h.world.Claims, h.world.Volumes
	h.snapshot.StorageClasses = []*storagev1.StorageClass{h.world.Class}
	h.changeQuotas()
	h.changeGroups()
	return h
}

func (h *history) changeQuotas() {
	cores := func() string { return fmt.Sprint("cpu=", h.random.IntN(40)) }
	next := snapshot(quotaIn("a", cores()), workspace("w", pick(h.random, "a", "ab", "bc"), cores()+" pods=30"))
	if h.random.IntN(2) == 0 {
		quotaIn("b", cores(), corev1.ResourceQuotaScopeNotTerminating)(next)
	}
	h.snapshot.Quotas = next.Quotas
}

// changeGroups gives every group a twin, with which it can share its packing.
func (h *history) changeGroups() {
	h.snapshot.Groups = nil
	for i, spec := range slices.Concat(h.world.Groups, h.world.Groups) {
		group := Group{Spec: new(*spec)}
		group.Name, group.MaxSize = fmt.Sprint("g", i), 2+h.random.IntN(8)
		group.Tenant = pick(h.random, nodegroup.Tenant{}, nodegroup.Tenant{}, nodegroup.Tenant{Namespace: "a"},
			nodegroup.Tenant{ClusterQuota: "w"})
		withNodes(h.random.IntN(3), pick(h.random, deleting, starting, settled, settled, settled))(&group)
		h.snapshot.Groups = append(h.snapshot.Groups, group)
	}
}

func settled(*nodegroup.Instance) {}

func (h *history) changePod() {
	pod := pick(h.random, h.world.Pods...).DeepCopy()
	pod.Namespace = pick(h.random, "a", "a", "b")
	pod.CreationTimestamp.Time = now.Add(-time.Duration(h.random.IntN(5)) * time.Minute)
	unschedulable(pod)
	node := fmt.Sprintf("g%d-%d", h.random.IntN(8), h.random.IntN(2))
	switch h.random.IntN(10) {
	case 0, 1:
		pod.Spec.NodeName = node
	case 2:
		pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodPending
	case 3:
		pod.Status.NominatedNodeName = node
	case 4:
		pod.Spec.NodeName = node
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(h.snapshot.Now)), new(int64(30))
	case 5:
		// Sums of these saturate, and cannot be undone.
		pod.Spec.NodeName, pod.Spec.Containers[0].Resources.Requests = node, list("cpu=1E")
	case 6, 7:
		delete(h.pods, pod.Namespace+"/"+pod.Name)
		h.state.DeletePod(pod.Namespace, pod.Name)
		return
	}
	read, _ := h.reader.Read(pod)
	h.pods[read.String()] = read
	h.state.UpdatePod(read)
}

func (h *history) step() {
	switch h.random.IntN(12) {
	case 0:
		h.changeQuotas()
	case 1:
		h.changeGroups()
	case 2:
		h.snapshot.Now = h.snapshot.Now.Add(20 * time.Second)
	case 3:
		h.state.ReplacePods(slices.Collect(maps.Values(h.pods)))
	}
	// Now and then there are so many that the State applies them unasked.
	for range pick(h.random, 0, 1, 3, 6, 10, 10, 10, 2*maxChanges) {
		h.changePod()
	}
}

// snapshots returns the cluster as it is now, in both forms.
func (h *history) snapshots() (fromState, fromList *Snapshot) {
	fromState, fromList = new(*h.snapshot), new(*h.snapshot)
	h.state.Fill(fromState)
	fromList.Pods = slices.Collect(maps.Values(h.pods))
	return fromState, fromList
}

func describeVerdict(v *Verdict) (lines []string) {
	for _, g := range v.Groups {
		lines = append(lines, fmt.Sprint(g.Name, g.Size, g.Headroom, g.Share, g.Limit))
	}
	for _, f := range v.Footprints() {
		lines = append(lines, Limit{Footprint: f}.String())
	}
	for _, w := range v.Waiting() {
		lines = append(lines, fmt.Sprint(w.Pod, w.Reason, w.Detail))
	}
	return slices.Sorted(slices.Values(append(lines, v.Warnings()...)))
}

func TestAStateGivesTheVerdictOfAFullList(t *testing.T) {
	for seed := range uint64(40) {
		h := newHistory(seed)
		older, olderList := h.snapshots()
		for step := range 30 {
			h.step()
			fromState, fromList := h.snapshots()
			what := fmt.Sprintf("seed %d, step %d", seed, step)
			testcheck.Equal(t, what, describeVerdict(Evaluate(fromList)), describeVerdict(Evaluate(fromState)))
			// Later events must not change an older snapshot, and evaluating it must not affect the next one.
			if step%10 == 9 {
				testcheck.Equal(t, what+", an older snapshot",
					describeVerdict(Evaluate(olderList)), describeVerdict(Evaluate(older)))
				older, olderList = fromState, fromList
			}
			if t.Failed() {
				return
			}
		}
	}
}

// Check does the bin packing for one group alone, so it is the reference for the packing that groups share.
func TestASharedPackingIsEachGroupsOwn(t *testing.T) {
	grown := 0
	for seed := range uint64(150) {
		h := newHistory(seed)
		for range 6 {
			h.step()
		}
		s, _ := h.snapshots()
		for _, g := range Evaluate(s).Groups {
			_, err := NewRound(nil).Check(s, g.Name, g.Headroom+1)
			if refusal, ok := errors.AsType[*RefusalError](err); !ok || refusal.Fit != g.Headroom {
				t.Fatalf("seed %d: group %s, one node past its headroom: got %v, want a refusal with room for %d",
					seed, g.Name, err, g.Headroom)
			}
			if g.Limit.Rule == Demand && g.Headroom > 0 {
				grown++
			}
		}
	}
	if grown < 50 {
		t.Errorf("got %d groups with a demand, want at least 50", grown)
	}
}

func TestAStateThatNobodyReadsStaysBounded(t *testing.T) {
	var state State
	template := snapshot(podsIn("a", 1, "cpu=1")).Pods[0]
	for range 3 * maxChanges {
		state.UpdatePod(new(*template))
	}
	if held := len(state.added) + len(state.removed); held > 2*maxChanges {
		t.Errorf("it holds %d changes, want at most %d", held, 2*maxChanges)
	}
	s := snapshot()
	state.Fill(s)
	testcheck.Equal(t, "waiting pods", 1, len(Evaluate(s).Waiting()))
}

func TestANodeToComeIsChargedByItsTemplatesLabel(t *testing.T) {
	labelled := func(g *Group) { g.Labels = map[string]string{nodegroup.TenantLabel: "a"} }
	s := snapshot(quotaIn("a", "cpu=8"), groupOf("own", "cpu=4", forNamespace("a")),
		groupOf("shared", "cpu=4", labelled, withNodes(1, starting)))
	testcheck.Equal(t, "headroom", 1, Evaluate(s).Groups[0].Headroom)
}
