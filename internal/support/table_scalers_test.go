package support

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestWhatOfAScalerIsUnplayed(t *testing.T) {
	hpa := func(spec string) string {
		const target = "scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: a}, "
		return objectOf("autoscaling/v2", "HorizontalPodAutoscaler", "", target+spec)
	}
	scaledObject := func(metadata, spec string) string {
		return objectOf("keda.sh/v1alpha1", "ScaledObject", metadata, spec)
	}
	for _, c := range []struct{ text, want string }{
		{hpa("maxReplicas: 3"), ""},
		{hpa("maxReplicas: 1, metrics: [{type: Pods}]"), ""},
		{hpa("maxReplicas: 3, metrics: [{type: Pods}]"), "HorizontalPodAutoscaler spec.metrics"},
		{scaledObject("", "triggers: [{type: cron}]"), "ScaledObject spec.triggers"},
		{scaledObject("", "scaleTargetRef: {kind: Rollout}"), "scaler of another kind of workload"},
		{scaledObject("annotations: {autoscaling.keda.sh/paused-replicas: '0'}", ""), "paused ScaledObject"},
		{objectOf("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "", ""), "VerticalPodAutoscaler"},
	} {
		testcheck.Equal(t, c.text, c.want, namesIn(t, Target{Engine: Plan}, c.text))
	}
}
