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
metadata: {name: text}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - {name: any, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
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
        - {name: any, resources: [{name: nvidia.com/gpu, nominalQuota: 4}]}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: lab}
spec: {parentName: firm}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: firm}
spec: {parentName: lab}
