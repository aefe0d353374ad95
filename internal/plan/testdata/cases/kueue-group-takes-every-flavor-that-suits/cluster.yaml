apiVersion: v1
kind: Namespace
metadata: {name: maps}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: big}
spec: {nodeLabels: {cloud.google.com/gke-accelerator: a100}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: small}
spec: {nodeLabels: {cloud.google.com/gke-accelerator: t4}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: spare}
spec: {nodeLabels: {cloud.google.com/gke-accelerator: t4}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: maps}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: big, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
        - {name: small, resources: [{name: nvidia.com/gpu, nominalQuota: 6}]}
        - {name: spare, resources: [{name: nvidia.com/gpu, nominalQuota: 20}]}
