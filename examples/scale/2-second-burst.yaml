apiVersion: quotamark/v1
kind: Scenario
description: |
  A second burst comes while the nodes for the first are on their way.
config: config.yaml
vars: {SIZE: "100", BACKEND: kwok, HOST_PORT: "0"}
steps:
  - apply: [pods.yaml]
    vars: {NAME: first, COUNT: "${SIZE*14/10}", CPU: "5"}
  - expect: {nodes: {min: 1}}
    within: 15m
  - apply: [pods.yaml]
    vars: {NAME: second, COUNT: "${SIZE*6/10}", CPU: "5"}
  - expect: {nodes: ${SIZE}, running: ${SIZE*2}, pending: 0}
    within: 15m
