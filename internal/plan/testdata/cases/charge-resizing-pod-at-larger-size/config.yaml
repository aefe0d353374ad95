apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: games, maxSize: 30, tenant: {namespace: games}, node: {resources: {cpu: 8, memory: 32Gi}}}
