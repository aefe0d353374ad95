apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: pool
    maxSize: 20
    tenant: {clusterQuota: research}
    node:
      resources: {cpu: 4, memory: 16Gi}
