apiVersion: quotamark/v1
kind: Config
autoscalerFlags: [--status-taint=example.com/rebooting]
nodeGroups:
  - name: prefixed
    maxSize: 30
    node:
      resources: {cpu: 8, memory: 32Gi}
      taints: [{key: status-taint.cluster-autoscaler.kubernetes.io/patching, effect: NoSchedule}]
  - name: named
    maxSize: 30
    node: {resources: {cpu: 8, memory: 32Gi}, taints: [{key: example.com/rebooting, effect: NoSchedule}]}
  - name: fenced
    maxSize: 30
    node: {resources: {cpu: 8, memory: 32Gi}, taints: [{key: example.com/audited, effect: NoSchedule}]}
