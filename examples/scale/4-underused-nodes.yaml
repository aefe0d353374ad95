apiVersion: quotamark/v1
kind: Scenario
description: |
  Three in ten of ${SIZE} nodes are 30% full and the rest 70%. Nodes are drained and
  removed down to the minimum, which is 97%.
config: config-97.yaml
vars: {SIZE: "100", BACKEND: kwok, HOST_PORT: "0"}
autoscalerFlags: [--enforce-node-group-min-size=false]
steps:
  - apply: [pods.yaml]
    vars: {NAME: heavy, COUNT: "${SIZE*7/10}", CPU: "7"}
  - expect: {running: ${SIZE*7/10}}
    within: 15m
  # The padding and filler pods use up room temporarily, so that each light pod lands on a different node.
  - apply: [pods.yaml]
    vars: {NAME: padding, COUNT: "${SIZE*7/10}", CPU: "3"}
  - expect: {running: ${SIZE*14/10}}
    within: 15m
  - apply: [pods.yaml]
    vars: {NAME: filler, COUNT: "${SIZE*3/10}", CPU: "7"}
  - expect: {running: ${SIZE*17/10}}
    within: 15m
  - apply: [pods.yaml]
    vars: {NAME: light, COUNT: "${SIZE*3/10}", CPU: "3"}
  - expect: {nodes: ${SIZE}, running: ${SIZE*2}}
    within: 15m
  - delete: [pods.yaml]
    vars: {NAME: padding, COUNT: "0", CPU: "0"}
  - delete: [pods.yaml]
    vars: {NAME: filler, COUNT: "0", CPU: "0"}
  - expect: {nodes: ${SIZE*97/100}, running: ${SIZE}, pending: 0}
    within: 15m
    for: 10s
