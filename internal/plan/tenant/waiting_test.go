package tenant

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestEachWaitGetsTheMostSpecificReason(t *testing.T) {
	pod := func(name, spec string) string {
		return fmt.Sprintf(`{metadata: {name: %s, uid: %[1]s, ownerReferences: [{uid: web, controller: true}]},
  spec: {%s}, status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", message: no room}]}}`,
			name, spec)
	}
	event := func(uid, reason string, minute int, message string) string {
		return fmt.Sprintf(`{involvedObject: {uid: %s}, reason: %s, lastTimestamp: "2026-06-01T12:%02d:00Z", `+
			`message: %q}`, uid, reason, minute, message)
	}
	const (
		fromGuard = "No node is added for this pod (budget): budget gpus (all): 8 of 8 taken"
		atMaximum = "pod didn't trigger scale-up: 1 max node group size reached"
		queuedJob = `Controllers: {Jobs: {items: [{metadata: {name: train-1, uid: j,
  labels: {kueue.x-k8s.io/queue-name: main}}, spec: {suspend: true, parallelism: 4}}]}}, `
	)
	onePod := "Pods: {items: [" + pod("p", "") + "]}, "
	for name, c := range map[string]struct {
		objects string
		want    []string
	}{
		"only the scheduler has spoken": {onePod, []string{"p x1: unschedulable: no room"}},
		"the guard before the autoscaler, for all pods of a controller": {
			"Pods: {items: [" + pod("p", "") + "," + pod("q", "") + "]}, Events: {items: [" +
				event("p", "WaitingForQuota", 1, fromGuard) + "," +
				event("q", "NotTriggerScaleUp", 2, atMaximum) + "]}",
			[]string{"p x1: budget: budget gpus (all): 8 of 8 taken", "q x1: budget: budget gpus (all): 8 of 8 taken"},
		},
		"a scale-up after the guard's word": {
			onePod + "Events: {items: [" + event("p", "TriggeredScaleUp", 2, "0->1") + "," +
				event("p", "WaitingForQuota", 1, fromGuard) + "]}",
			[]string{"p x1: node on its way: 0->1"},
		},
		"a scale-up that came to nothing": {
			onePod + "Events: {items: [" + event("p", "TriggeredScaleUp", 1, "0->1") + "," +
				event("p", "NotTriggerScaleUp", 2, atMaximum) + "]}",
			[]string{"p x1: maxSize: " + atMaximum},
		},
		"a pod that no group fits": {
			onePod + "Events: {items: [" + event("p", "NotTriggerScaleUp", 2, "1 Insufficient cpu") + "]}",
			[]string{"p x1: fits no group: 1 Insufficient cpu"},
		},
		"a gated pod": {
			"Pods: {items: [" + pod("p", "schedulingGates: [{name: hold}]") + "]}",
			[]string{"p x1: queued: it has the scheduling gate hold"},
		},
		"refused pods of a StatefulSet": {
			"Controllers: {StatefulSets: {items: [{metadata: {name: db, uid: db}, spec: {replicas: 3}, " +
				"status: {replicas: 1}}]}}, Events: {items: [" +
				event("db", "FailedCreate", 1, `pods "db-1" is forbidden: exceeded quota: q`) + "]}",
			[]string{"StatefulSet db x2: rejected at admission: exceeded quota: q"},
		},
		"a queued Job, from its Event": {
			queuedJob + "Events: {items: [{involvedObject: {kind: Workload, name: job-train-1-5f2ab}, " +
				"reason: Pending, message: 8 more needed}]}",
			[]string{"Job train-1 x4: queued: 8 more needed"},
		},
		"a queued Job, once, from its Workload": {
			queuedJob + `Workloads: [{metadata: {ownerReferences: [{kind: Job, name: train-1, uid: j}]},
  spec: {podSets: [{count: 4}]}, status: {conditions: [{type: QuotaReserved, status: "False", message: full}]}}]`,
			[]string{"Job train-1 x4: queued: full"},
		},
	} {
		var ns Namespace
		testcheck.NoError(t, yaml.UnmarshalStrict([]byte("{"+c.objects+"}"), &ns))
		var got []string
		for _, w := range ns.Waiting() {
			got = append(got, fmt.Sprintf("%s x%d: %s: %s", w.Pod, w.Count, w.Reason, w.Detail))
		}
		testcheck.Equal(t, name, c.want, got)
	}
}
