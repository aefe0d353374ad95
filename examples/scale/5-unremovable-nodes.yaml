apiVersion: quotamark/v1
kind: Scenario
description: |
  Three in ten of ${SIZE} nodes are 30% full, but a host port keeps their pods from
  moving. No node is removed.
config: config.yaml
vars: {SIZE: "100", BACKEND: kwok, HOST_PORT: "0"}
steps:
  - apply: [pods.yaml]
    vars: {NAME: heavy, COUNT: "${SIZE*7/10}", CPU: "7", HOST_PORT: "8080"}
  - apply: [pods.yaml]
    vars: {NAME: light, COUNT: "${SIZE*3/10}", CPU: "3", HOST_PORT: "8080"}
  - expect: {nodes: ${SIZE}, running: ${SIZE}, pending: 0}
    within: 15m
    for: 25s
