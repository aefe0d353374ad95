package workload

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestControllerOfAndIsPartOfCustomWorkload(t *testing.T) {
	for name, c := range map[string]struct {
		owners   []metav1.OwnerReference
		wantKind string
		wantPart bool
	}{
		"no controller":           {nil, "", false},
		"a kind in core":          {controlledBy("v1", "ReplicationController"), "ReplicationController", false},
		"a kind in apps":          {controlledBy("apps/v1", "StatefulSet"), "StatefulSet", false},
		"a kind in batch":         {controlledBy("batch/v1", "CronJob"), "CronJob", false},
		"a custom kind":           {controlledBy("kubeflow.org/v2beta1", "MPIJob"), "MPIJob", true},
		"its second version":      {controlledBy("kubeflow.org/v1", "MPIJob"), "MPIJob", true},
		"an unsupported version":  {controlledBy("kubeflow.org/v9", "MPIJob"), "", false},
		"a name in another group": {controlledBy("batch.volcano.sh/v1", "Job"), "", false},
	} {
		t.Run(name, func(t *testing.T) {
			object := &metav1.ObjectMeta{OwnerReferences: c.owners}
			got := ""
			if kind := ControllerOf(object); kind != nil {
				got = kind.Name
			}
			testcheck.Equal(t, "ControllerOf", c.wantKind, got)
			testcheck.Equal(t, "IsPartOfCustomWorkload", c.wantPart, IsPartOfCustomWorkload(object))
		})
	}
}
