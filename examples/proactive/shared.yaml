apiVersion: quotamark/v1
kind: Scenario
description: |
  A tenant with 20 cores asks for 100 pods of 2 cores, on a shared group of 4-core nodes.
  With --enable-proactive-scaleup, cluster-autoscaler would buy nodes for all 100.
  The guard shows it room for 5. Run it with --autoscaler PATH, and compare with --no-guard.
config: shared.config.yaml
autoscalerFlags: [--enable-proactive-scaleup]
vars: {MAX_SIZE: "50", CORES: "20", PATIENCE: 60s}
steps:
  - apply: [tenant.yaml]
  - expect: {group: pool, nodes: 5, namespace: web, running: 10, pending: 0}
    within: ${PATIENCE}
    for: 5s
