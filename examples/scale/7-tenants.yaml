apiVersion: quotamark/v1
kind: Scenario
description: |
  ${SIZE/10} tenants share one group. Each has quota for 10 nodes and asks for 15, so the
  cluster stops at ${SIZE} nodes. With a real autoscaler, add --var PROACTIVE=true.
config: config.yaml
vars: {SIZE: "100", BACKEND: kwok, HOST_PORT: "0", PROACTIVE: "false"}
autoscalerFlags: ["--enable-proactive-scaleup=${PROACTIVE}"]
steps:
  - apply: [quota.yaml, pods.yaml]
    repeat: ${SIZE/10}
    in: ["tenant-${INDEX}"]
    vars: {NAME: work, COUNT: "30", CPU: "5"}
  - expect: {nodes: ${SIZE}, running: ${SIZE*2}, pending: 0}
    within: 15m
    for: 5s
