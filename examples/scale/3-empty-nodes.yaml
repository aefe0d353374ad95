apiVersion: quotamark/v1
kind: Scenario
description: |
  Three in ten of ${SIZE} nodes fall empty, and are removed.
config: config.yaml
vars: {SIZE: "100", BACKEND: kwok, HOST_PORT: "0"}
steps:
  - apply: [pods.yaml]
    vars: {NAME: steady, COUNT: "${SIZE*7/10}", CPU: "7"}
  - apply: [pods.yaml]
    vars: {NAME: passing, COUNT: "${SIZE*3/10}", CPU: "7"}
  - expect: {nodes: ${SIZE}, running: ${SIZE}}
    within: 15m
  - delete: [pods.yaml]
    vars: {NAME: passing, COUNT: "0", CPU: "0"}
  - expect: {nodes: ${SIZE*7/10}, running: ${SIZE*7/10}, pending: 0}
    within: 15m
