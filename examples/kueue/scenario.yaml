apiVersion: quotamark/v1
kind: Scenario
description: |
  Two Kueue queues share a cohort of 16 GPUs. Vision has 8 and may borrow 4, so three of its
  five jobs start, on three nodes. Speech then gets the one node that the cohort has left.
config: config.yaml
vars: {PATIENCE: 60s}
steps:
  - apply: [queues.yaml]
  - {apply: [job.yaml], in: [vision], repeat: 5}
  - expect: {group: vision, nodes: 3, namespace: vision, running: 3}
    within: ${PATIENCE}
  - {apply: [job.yaml], in: [speech], repeat: 2}
  - expect: {nodes: 4, running: 4, pending: 0}
    within: ${PATIENCE}
    for: 5s
