package virtual

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
)

func TestAScalerHoldsItsTarget(t *testing.T) {
	const workload, scaler = "{apply: [workload.yaml]}, ", "{apply: [scaler.yaml]}, "
	const one, three = "{expect: {running: 1}}, ", "{expect: {running: 3}}, "
	for name, steps := range map[string]string{
		"the scaler first":         scaler + workload + three,
		"the target first":         workload + one + scaler + three,
		"the target again":         scaler + workload + three + workload + "{wait: 1m}, " + three,
		"after the scaler is gone": scaler + workload + "{delete: [scaler.yaml]}, " + three + workload + one,
	} {
		t.Run(name, func(t *testing.T) {
			result := world{
				groups: []string{"name: gpu, maxSize: 9, " + testjobs.Node},
				fields: "steps: [" + steps + "{wait: 1s}]",
				files: map[string]string{
					"workload.yaml": deployment("web", 1, podSpec(1, "")),
					"scaler.yaml": object("keda.sh/v1alpha1", "ScaledObject", "web",
						"{scaleTargetRef: {name: web}, minReplicaCount: 3}"),
				},
			}.run(t)
			testcheck.Lacks(t, "the summary", result.Summary(), "ScaledObject", "FAIL")
		})
	}
}
