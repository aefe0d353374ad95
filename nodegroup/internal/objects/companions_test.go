package objects

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup/internal/backendtest"
)

// Each case calls EnsureAll three times: at the start, within companionTTL, and after it.
func TestEnsureAllSendsOnlyTheRequestsThatItNeeds(t *testing.T) {
	nodes := []*corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "g-1", UID: "uid-1"}}}
	for name, c := range map[string]struct {
		existing    []runtime.Object
		refusedVerb string
		want        []string
	}{
		"the companion is missing": {want: []string{"list", "create", "list"}},
		"the companion exists": {
			existing: []runtime.Object{&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "g-1"}}},
			want:     []string{"list", "list"},
		},
		"creating is forbidden": {refusedVerb: "create", want: []string{"list", "create", "list", "create"}},
		"listing is forbidden":  {refusedVerb: "list", want: []string{"list", "create", "list"}},
	} {
		t.Run(name, func(t *testing.T) {
			client, _ := backendtest.NewClient(t, c.existing...)
			if c.refusedVerb != "" {
				backendtest.Refuse(client, c.refusedVerb, "csinodes")
			}
			companions := CSINodes(client.StorageV1().CSINodes())
			for _, elapsed := range []time.Duration{0, companionTTL / 2, 2 * companionTTL} {
				testcheck.NoError(t, companions.EnsureAll(t.Context(), nodes, time.Unix(1e9, 0).Add(elapsed)))
			}
			var verbs []string
			for _, action := range client.Actions() {
				verbs = append(verbs, action.GetVerb())
			}
			testcheck.Equal(t, "the requests", c.want, verbs)
		})
	}
}
