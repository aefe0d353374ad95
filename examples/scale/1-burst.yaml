apiVersion: quotamark/v1
kind: Scenario
description: |
  A burst takes an empty cluster to ${SIZE} nodes, with two pods on each.
config: config.yaml
vars: {SIZE: "100", BACKEND: kwok, HOST_PORT: "0"}
steps:
  - apply: [pods.yaml]
    vars: {NAME: burst, COUNT: "${SIZE*2}", CPU: "5"}
  - expect: {nodes: ${SIZE}, running: ${SIZE*2}, pending: 0}
    within: 15m
