apiVersion: quotamark/v1
kind: Scenario
description: |
  A proportional autoscaler sizes a DaemonSet. At 4 nodes of 16 cores, each of its pods
  requests 10m + 16 * 2m = 42m. Pass --keep to look at it with kubectl.
config: config.yaml
vars: {DRY_RUN: "false"}
steps:
  - expect: {group: pool, nodes: 4}
  - apply: [agent.yaml]
    in: [monitoring]
  - expect: {namespace: monitoring, running: 5}
