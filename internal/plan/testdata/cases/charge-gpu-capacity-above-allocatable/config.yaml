apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: vision
    maxSize: 30
    tenant: {namespace: vision}
    node: {resources: {cpu: 8, memory: 32Gi}, gpu: {type: a100, count: 8}}
