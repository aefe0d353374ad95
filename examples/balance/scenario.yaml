apiVersion: quotamark/v1
kind: Scenario
description: |
  Two groups share a quota of 24 cores, which pays for 6 nodes. When it balances them,
  cluster-autoscaler adds up their room, so each shows a share of 3 and nothing is refused.
  Run it with --autoscaler PATH, since the built-in loop has no proactive scale-up.
config: config.yaml
autoscalerFlags:
  - --balance-similar-node-groups
  - --balancing-ignore-label=autoscaling.k8s.io/nodegroup
  - --enable-proactive-scaleup
vars: {CORES: "24"}
steps:
  - apply: [../proactive/tenant.yaml]
  - expect: {nodes: 6, namespace: web, running: 12, pending: 0}
    for: 8s
