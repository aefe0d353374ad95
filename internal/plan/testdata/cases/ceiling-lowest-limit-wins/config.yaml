apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: maps, maxSize: 30, tenant: {namespace: maps}, node: {resources: {cpu: 8, memory: 32Gi}}}
  - {name: tiles, maxSize: 30, tenant: {namespace: tiles}, node: {resources: {cpu: 8, memory: 32Gi}}}
