apiVersion: v1
kind: Namespace
metadata: {name: maps, labels: {kubesphere.io/workspace: lab}}
---
apiVersion: quota.kubesphere.io/v1alpha2
kind: ResourceQuota
metadata: {name: lab}
spec:
  selector: {kubesphere.io/workspace: lab}
  quota: {hard: {requests.cpu: 16}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a, namespace: maps}
spec:
  parallelism: 9
  template:
    spec:
      restartPolicy: Never
      initContainers: [{name: proxy, image: none, restartPolicy: Always, resources: {requests: {cpu: 4}}}]
      containers: [{name: main, image: none, resources: {requests: {cpu: 4}}}]
