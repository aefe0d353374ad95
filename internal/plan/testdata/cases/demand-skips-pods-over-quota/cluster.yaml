apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: crawl}
spec: {hard: {requests.cpu: 17}}
---
apiVersion: v1
kind: Pod
metadata: {name: frontier, namespace: crawl}
spec: {nodeName: legacy-1, containers: [{name: app, image: app, resources: {requests: {cpu: 6}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: fetcher-1, namespace: crawl, uid: fetcher-1, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 5}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: fetcher-2, namespace: crawl, uid: fetcher-2, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 5}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: fetcher-3, namespace: crawl, uid: fetcher-3, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 5}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: builder-1, namespace: docs, uid: builder-1, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 5}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata: {name: builder-2, namespace: docs, uid: builder-2, creationTimestamp: "2025-03-10T09:00:00Z"}
spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 5}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
