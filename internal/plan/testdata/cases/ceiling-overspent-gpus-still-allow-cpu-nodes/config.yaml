apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: fold
    maxSize: 30
    tenant: {namespace: protein}
    node: {resources: {cpu: 16, memory: 64Gi}, gpu: {type: a100, count: 4}}
  - {name: align, maxSize: 30, tenant: {namespace: protein}, node: {resources: {cpu: 8, memory: 32Gi}}}
