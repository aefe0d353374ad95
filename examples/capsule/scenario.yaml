apiVersion: quotamark/v1
kind: Scenario
description: |
  A Capsule tenant has 8 GPUs for three namespaces, and each asks for 4. Capsule shows every
  namespace all that is left, so their ResourceQuotas add up to 24. The group stops at 2 nodes.
config: config.yaml
vars: {PATIENCE: 60s}
steps:
  - apply: [tenant.yaml]
  - apply: [work.yaml]
    in: [speech, text, vision]
  - expect: {group: research, nodes: 2, running: 8, pending: 0}
    within: ${PATIENCE}
    for: 5s
