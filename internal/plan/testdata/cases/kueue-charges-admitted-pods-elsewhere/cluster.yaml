apiVersion: v1
kind: Namespace
metadata: {name: maps}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata: {name: maps}
spec:
  namespaceSelector: {}
  cohort: lab
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: any, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}
---
apiVersion: kueue.x-k8s.io/v1beta1
kind: ClusterQueue
metadata: {name: text}
spec:
  namespaceSelector: {}
  cohort: lab
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: any, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
---
apiVersion: v1
kind: Pod
metadata: {name: in, namespace: maps, labels: {kueue.x-k8s.io/cluster-queue-name: text}}
spec:
  nodeName: elsewhere
  containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 6}}}]
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: out, namespace: maps}
spec:
  nodeName: elsewhere
  containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 4}}}]
status: {phase: Running}
