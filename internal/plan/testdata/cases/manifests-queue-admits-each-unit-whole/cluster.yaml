apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: maps}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors: [{name: any, resources: [{name: nvidia.com/gpu, nominalQuota: 10}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: main, namespace: maps}
spec: {clusterQueue: maps}
---
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: sum, namespace: maps, labels: {kueue.x-k8s.io/queue-name: main}}
spec:
  mpiReplicaSpecs:
    Launcher:
      template: &pod {spec: {containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2}}}]}}
    Worker: {replicas: 5, template: *pod}
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: serve, namespace: maps, labels: {kueue.x-k8s.io/queue-name: main}}
spec:
  replicas: 3
  leaderWorkerTemplate:
    size: 2
    workerTemplate: {spec: {containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2}}}]}}
