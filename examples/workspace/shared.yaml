apiVersion: quotamark/v1
kind: Scenario
description: |
  Two namespaces share a workspace quota of 12 cores, and ask for 36. The platform's quota
  webhook is down, so all 18 pods exist. The shared group still stops at 3 nodes.
config: shared.config.yaml
clusterQuotaAdmission: ${ADMISSION}
vars: {ADMISSION: "false", PENDING: "12"}
steps:
  - apply: [workspace.yaml]
  - apply: [work.yaml]
    in: [speech, vision]
  - expect: {group: pool, nodes: 3, running: 6, pending: ${PENDING}}
    for: 5s
