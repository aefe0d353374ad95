# The long delay is a century, so that the answer does not depend on the date.
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: reports}
spec: {hard: {pods: 200}}
---
apiVersion: v1
kind: Pod
metadata:
  name: due
  namespace: reports
  uid: due
  creationTimestamp: "2025-03-10T09:00:00Z"
  annotations: {cluster-autoscaler.kubernetes.io/pod-scale-up-delay: 10m}
spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 6}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: patient
  namespace: reports
  uid: patient
  creationTimestamp: "2025-03-10T09:00:00Z"
  annotations: {cluster-autoscaler.kubernetes.io/pod-scale-up-delay: 876000h}
spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 6}}}]}
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
