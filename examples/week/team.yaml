apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: ${TEAM}
spec:
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu, cpu, memory]
      flavors:
        - name: a100
          resources:
            - {name: nvidia.com/gpu, nominalQuota: "${QUOTA}"}
            # CPU and memory are set so high that only the GPU quota limits jobs.
            - {name: cpu, nominalQuota: 10k}
            - {name: memory, nominalQuota: 100Ti}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  name: main
  namespace: ${TEAM}
spec:
  clusterQueue: ${TEAM}
