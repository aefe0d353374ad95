apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: orders}
spec: {hard: {pods: 200}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: journal, namespace: orders, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: pv-journal, accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata: {name: postgres, namespace: orders, uid: postgres, creationTimestamp: "2025-03-10T09:00:00Z"}
spec:
  volumes: [{name: data, persistentVolumeClaim: {claimName: journal}}]
  containers: [{name: app, image: app, resources: {requests: {cpu: 2}}}]
status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}
