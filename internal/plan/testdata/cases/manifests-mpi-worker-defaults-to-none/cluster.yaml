apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: lab}
spec: {hard: {pods: 200}}
---
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata: {name: solve, namespace: lab}
spec:
  mpiReplicaSpecs:
    Launcher:
      template: &pod {spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 4}}}]}}
    Worker: {template: *pod}
