apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: archive}
spec: {hard: {pods: 200}}
---
apiVersion: v1
kind: Pod
metadata: {name: compress, namespace: archive, uid: compress, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {priority: -200, containers: [{name: app, image: app, resources: {requests: {cpu: 6}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: verify, namespace: archive, uid: verify, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {priority: -500, containers: [{name: app, image: app, resources: {requests: {cpu: 6}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: scrub, namespace: archive, uid: scrub, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {priority: -501, containers: [{name: app, image: app, resources: {requests: {cpu: 6}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
