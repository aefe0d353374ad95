apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: booting
    maxSize: 30
    node:
      resources: {cpu: 8, memory: 32Gi}
      taints: [{key: startup-taint.cluster-autoscaler.kubernetes.io/cni, effect: NoSchedule}]
  - name: fenced
    maxSize: 30
    node: {resources: {cpu: 8, memory: 32Gi}, taints: [{key: example.com/cni, effect: NoSchedule}]}
