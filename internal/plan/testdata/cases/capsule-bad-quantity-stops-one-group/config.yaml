apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: lab
    maxSize: 30
    tenant: {clusterQuota: lab}
    node: {resources: {cpu: 16, memory: 64Gi}, gpu: {type: a100, count: 2}}
  - name: solo
    maxSize: 30
    tenant: {namespace: solo}
    node: {resources: {cpu: 16, memory: 64Gi}, gpu: {type: a100, count: 2}}
