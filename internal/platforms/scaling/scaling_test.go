package scaling

import (
	"encoding/json"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestHold(t *testing.T) {
	const hpa, scaledObject = "HorizontalPodAutoscaler", "ScaledObject"
	const whole = `"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}`
	const byName = `"scaleTargetRef": {"name": "api"}`
	target := Key{"apps", "Deployment", "shop", "api"}
	for name, c := range map[string]struct {
		kind, spec     string
		replicas, want int
	}{
		"raised":                  {hpa, whole + `, "minReplicas": 3, "maxReplicas": 5`, 1, 3},
		"lowered":                 {hpa, whole + `, "maxReplicas": 5`, 9, 5},
		"within the range":        {hpa, whole + `, "minReplicas": 3, "maxReplicas": 5`, 4, 4},
		"an HPA leaves 0":         {hpa, whole + `, "minReplicas": 3, "maxReplicas": 5`, 0, 0},
		"a ScaledObject does not": {scaledObject, byName + `, "minReplicaCount": 2`, 0, 2},
		"KEDA's default maximum":  {scaledObject, byName, 150, 100},
		"another target":          {scaledObject, `"scaleTargetRef": {"name": "db"}, "minReplicaCount": 2`, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var object Object
			testcheck.NoError(t, json.Unmarshal([]byte(`{"spec": {`+c.spec+`}}`), &object))
			var set Set
			set.Put(object.Scaler(Key{Kind: c.kind, Namespace: "shop", Name: "s"}))
			testcheck.Equal(t, "replicas", c.want, set.Clamp(target, c.replicas))
			set.DeleteNamespace("shop")
			testcheck.Equal(t, "replicas without the scaler", c.replicas, set.Clamp(target, c.replicas))
		})
	}
}
