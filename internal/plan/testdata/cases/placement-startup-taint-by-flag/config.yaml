apiVersion: quotamark/v1
kind: Config
autoscalerFlags: [--startup-taint=example.com/driver-pending]
nodeGroups:
  - name: named
    maxSize: 30
    node: {resources: {cpu: 8, memory: 32Gi}, taints: [{key: example.com/driver-pending, effect: NoSchedule}]}
  - name: unnamed
    maxSize: 30
    node: {resources: {cpu: 8, memory: 32Gi}, taints: [{key: example.com/cache-pending, effect: NoSchedule}]}
