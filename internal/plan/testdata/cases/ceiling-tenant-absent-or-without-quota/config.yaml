apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - {name: sandbox, maxSize: 12, tenant: {namespace: sandbox}, node: {resources: {cpu: 8, memory: 32Gi}}}
  - {name: payroll, maxSize: 30, tenant: {namespace: payroll}, node: {resources: {cpu: 8, memory: 32Gi}}}
  - {name: research, maxSize: 30, tenant: {clusterQuota: research}, node: {resources: {cpu: 8, memory: 32Gi}}}
