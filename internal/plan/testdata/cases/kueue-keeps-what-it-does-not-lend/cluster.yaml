apiVersion: v1
kind: Namespace
metadata: {name: maps}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: maps}
spec:
  namespaceSelector: {}
  cohortName: lab
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: any, resources: [{name: nvidia.com/gpu, nominalQuota: 8, lendingLimit: 0}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: text}
spec:
  namespaceSelector: {}
  cohortName: lab
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: any, resources: [{name: nvidia.com/gpu, nominalQuota: 2}]}
---
apiVersion: v1
kind: Pod
metadata: {name: in, namespace: maps, labels: {kueue.x-k8s.io/cluster-queue-name: text}}
spec:
  nodeName: elsewhere
  containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 6}}}]
status: {phase: Running}
