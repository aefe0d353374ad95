apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: trainer
    maxSize: 30
    tenant: {namespace: speech}
    node: {resources: {cpu: 12, memory: 96Gi}, gpu: {type: a10, count: 4}}
  - {name: loader, maxSize: 30, tenant: {namespace: speech}, node: {resources: {cpu: 8, memory: 128Gi}}}
