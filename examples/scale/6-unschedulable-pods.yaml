apiVersion: quotamark/v1
kind: Scenario
description: |
  The cluster grows to ${SIZE} nodes while ${SIZE} other pods fit nowhere.
config: config.yaml
vars: {SIZE: "100", BACKEND: kwok, HOST_PORT: "0"}
steps:
  - apply: [pods.yaml]
    vars: {NAME: too-big, COUNT: "${SIZE}", CPU: "11"}
  - expect: {pending: ${SIZE}}
    within: 15m
  - apply: [pods.yaml]
    vars: {NAME: burst, COUNT: "${SIZE*2}", CPU: "5"}
  - expect: {nodes: ${SIZE}, running: ${SIZE*2}, pending: ${SIZE}}
    within: 15m
