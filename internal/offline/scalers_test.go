package offline

import (
	"testing"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestAScalerHoldsItsTargetWithinItsRange(t *testing.T) {
	hpa := object("autoscaling/v2 HorizontalPodAutoscaler", "s",
		"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}, minReplicas: 2, maxReplicas: 3}")
	scaledObject := object("keda.sh/v1alpha1 ScaledObject", "s",
		"spec: {scaleTargetRef: {name: api}, minReplicaCount: 2}")
	deployment := func(replicas, more string) string {
		return object("apps/v1 Deployment", "api", "spec: {replicas: "+replicas+", TEMPLATE}"+more)
	}
	for name, c := range map[string]struct {
		documents      []string
		pods, unplayed int
	}{
		"raised":                  {[]string{hpa, deployment("1", "")}, 2, 0},
		"lowered, by a later one": {[]string{deployment("7", ""), hpa}, 3, 0},
		"an HPA leaves 0":         {[]string{deployment("0", ""), hpa}, 0, 0},
		"a ScaledObject does not": {[]string{deployment("0", ""), scaledObject}, 2, 0},
		"in a dump":               {[]string{deployment("1", ", status: {replicas: 1}"), hpa}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			got := mustLoad(t, c.documents...)
			testcheck.Equal(t, "pods", c.pods, len(got.Snapshot.Pods))
			testcheck.Equal(t, "unplayed", c.unplayed, got.Unplayed.Counts[string(support.ScalerOfDumpedWorkload)])
		})
	}
}
