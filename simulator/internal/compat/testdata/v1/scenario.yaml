apiVersion: quotamark/v1
kind: Scenario
description: A tenant with five GPUs gets two nodes.
config: config.yaml
autoscalerFlags: [--scan-interval=500ms]
tolerateOwnTenant: true
clusterQuotaAdmission: false
vars: {GPUS: "5"}
runTime: 1h0m0s
steps:
  - {name: Set the tenant up, apply: [tenant.yaml]}
  - {apply: [pod.yaml], in: [vision], repeat: 3, vars: {SIZE: "2"}}
  - scale: {group: pool, to: 1}
  - expect: {group: vision-v100, nodes: 2, namespace: vision, running: {min: 2}, pending: {max: 1}, succeeded: 0}
    within: 2m0s
    for: 2s
  - {delete: [pod.yaml], in: [vision], repeat: 1, vars: {SIZE: "2"}}
  - wait: 1s
