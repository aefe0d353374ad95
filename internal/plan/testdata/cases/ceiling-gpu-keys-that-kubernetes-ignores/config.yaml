apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: render
    maxSize: 30
    tenant: {namespace: render}
    node: {resources: {cpu: 12, memory: 48Gi}, gpu: {type: l4, count: 2}}
  - name: mocap
    maxSize: 30
    tenant: {namespace: mocap}
    node: {resources: {cpu: 12, memory: 48Gi}, gpu: {type: l4, count: 2}}
