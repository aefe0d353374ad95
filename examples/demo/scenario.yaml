apiVersion: quotamark/v1
kind: Scenario
description: |
  The tenant "vision" may have 5 GPUs, and wants 10. Its nodes have 2 GPUs each.
  Kubernetes lets 5 pods in. An unguarded autoscaler would buy them 3 nodes, which
  is 6 GPUs. The guard stops at 2 nodes, until the quota is raised.
config: config.yaml
vars: {PATIENCE: 30s}
steps:
  - name: Give the tenant a quota of 5 GPUs, and submit ten 1-GPU pods
    apply: [tenant.yaml, training.yaml]
    vars: {GPUS: "5"}
  - name: Two nodes come, and no third, which would make 6 GPUs. One pod waits
    expect: {group: vision-v100, nodes: 2, namespace: vision, running: 4, pending: 1}
    within: ${PATIENCE}
    for: 5s
  - name: Raise the quota to 8 GPUs
    apply: [tenant.yaml]
    vars: {GPUS: "8"}
  - name: Two more nodes come, and 8 pods run
    expect: {group: vision-v100, nodes: 4, namespace: vision, running: 8, pending: 0}
  - name: Delete the work
    delete: [training.yaml]
  - name: The idle nodes go
    expect: {group: vision-v100, nodes: 0}
