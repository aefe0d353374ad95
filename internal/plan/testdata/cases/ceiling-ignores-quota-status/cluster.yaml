apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: search}
spec: {hard: {requests.memory: 90Gi}}
status: {hard: {requests.memory: 90Gi}, used: {requests.memory: 90Gi}}
---
apiVersion: v1
kind: Pod
metadata: {name: shard-1, namespace: search, uid: shard-1, creationTimestamp: "2025-03-10T09:00:00Z"}
spec:
  tolerations: [{key: quotamark/tenant, value: search}]
  containers: [{name: app, image: app, resources: {requests: {memory: 30Gi}}}]
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: shard-2, namespace: search, uid: shard-2, creationTimestamp: "2025-03-10T09:00:00Z"}
spec:
  tolerations: [{key: quotamark/tenant, value: search}]
  containers: [{name: app, image: app, resources: {requests: {memory: 30Gi}}}]
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: shard-3, namespace: search, uid: shard-3, creationTimestamp: "2025-03-10T09:00:00Z"}
spec:
  tolerations: [{key: quotamark/tenant, value: search}]
  containers: [{name: app, image: app, resources: {requests: {memory: 30Gi}}}]
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
