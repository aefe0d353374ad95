apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: strict
    maxSize: 30
    tenant: {namespace: strict}
    node: {resources: {cpu: 64, memory: 512Gi}, gpu: {type: h100, count: 8}}
  - name: lenient
    maxSize: 30
    tenant: {namespace: lenient}
    rounding: up
    node: {resources: {cpu: 64, memory: 512Gi}, gpu: {type: h100, count: 8}}
  - name: large
    maxSize: 30
    tenant: {namespace: large}
    rounding: up
    node: {resources: {cpu: 64, memory: 512Gi}, gpu: {type: h100, count: 8}}
