apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: ${TEAM}
spec:
  cohortName: research
  namespaceSelector: {}
  preemption:
    reclaimWithinCohort: ${RECLAIM}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: a100
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 16}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: main
  namespace: ${TEAM}
spec:
  clusterQueue: ${TEAM}
