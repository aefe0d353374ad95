package objects

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

type patchRecorder struct {
	coreclient.NodeInterface
	patched func(name string)
}

func (r patchRecorder) Patch(
	_ context.Context, name string, _ types.PatchType, _ []byte, _ metav1.PatchOptions, _ ...string,
) (*corev1.Node, error) {
	r.patched(name)
	return &corev1.Node{}, nil
}

func TestOnlyAHalfStartedNodeIsResynced(t *testing.T) {
	node := func(name string, ready corev1.ConditionStatus, taints ...corev1.Taint) *corev1.Node {
		n := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
			Spec:       corev1.NodeSpec{Taints: taints},
		}
		if ready != "" {
			n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}
		}
		return n
	}
	notReady := corev1.Taint{Key: corev1.TaintNodeNotReady}
	nodes := []*corev1.Node{
		node("up", corev1.ConditionTrue), node("down", corev1.ConditionFalse, notReady),
		node("silent", "", notReady), node("tainted", corev1.ConditionTrue, notReady),
	}
	var resyncer Resyncer
	got := map[string][]int{}
	for second := range 100 {
		client := patchRecorder{patched: func(name string) { got[name] = append(got[name], second) }}
		if err := resyncer.Resync(t.Context(), client, nodes, time.Unix(int64(second), 0)); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(map[string][]int{"silent": {10, 30, 70}, "tainted": {10, 30, 70}}, got); diff != "" {
		t.Errorf("the seconds at which each Node was changed (-want +got):\n%s", diff)
	}
}
