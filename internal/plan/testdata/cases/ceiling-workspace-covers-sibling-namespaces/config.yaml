apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: checkout, maxSize: 30, tenant: {namespace: checkout}, node: {resources: {cpu: 8, memory: 32Gi}}}
  - {name: catalog, maxSize: 30, tenant: {namespace: catalog}, node: {resources: {cpu: 8, memory: 64Gi}}}
