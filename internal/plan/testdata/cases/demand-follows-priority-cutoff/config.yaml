apiVersion: quotamark/v1
kind: Config
autoscalerFlags: [--expendable-pods-priority-cutoff=-500]
nodeGroups:
  - {name: general, maxSize: 30, node: {resources: {cpu: 8, memory: 32Gi}}}
