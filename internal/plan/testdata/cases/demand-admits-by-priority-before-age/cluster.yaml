apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: ledger}
spec: {hard: {requests.memory: 50Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: digest-1, namespace: ledger, uid: digest-1, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {memory: 12Gi}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: digest-2, namespace: ledger, uid: digest-2, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {memory: 12Gi}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: year-end, namespace: ledger, uid: year-end, creationTimestamp: "2025-03-10T11:30:00Z"}
spec: {priority: 500, containers: [{name: app, image: app, resources: {requests: {memory: 48Gi}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
