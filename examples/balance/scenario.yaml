apiVersion: quotamark/v1
kind: Scenario
description: |
  Two groups share a quota of 24 cores, so each shows room for 6 nodes. When it balances
  them, cluster-autoscaler adds the two up and asks for 12. The gate holds it to 6.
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
