apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {pods: 100}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a, namespace: maps}
spec:
  parallelism: 4
  template:
    spec:
      restartPolicy: Never
      runtimeClassName: kata
      containers: [{name: main, image: none, resources: {requests: {cpu: 8}}}]
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: kata}
handler: kata
overhead: {podFixed: {cpu: 1}}
