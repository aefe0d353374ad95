apiVersion: quotamark/v1
kind: Scenario
description: |
  Twelve pods each claim one GPU through dynamic resource allocation, under a quota of 10
  devices. That buys two nodes of 4, so 8 pods run.
config: config.yaml
vars: {BACKEND: kwok, MIN_SIZE: "1", PATIENCE: 60s}
steps:
  - apply: [quota.yaml]
  - expect: {nodes: ${MIN_SIZE}}
    within: ${PATIENCE}
  - apply: [work.yaml]
    in: [vision]
  - expect: {group: vision, nodes: 2, running: 8, pending: 4}
    within: ${PATIENCE}
    for: 5s
