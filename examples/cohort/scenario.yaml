apiVersion: quotamark/v1
kind: Scenario
description: |
  Three Kueue queues of 16 GPUs each share a cohort, with fair sharing. Vision borrows all 48.
  Speech then reclaims its own 16, and half of what search does not use yet. RECLAIM is the
  queues' reclaimWithinCohort, and CHECKPOINT how often a job saves its work.
  Run it with --engine virtual.
config: config.yaml
vars: {RECLAIM: Any, CHECKPOINT: 30m}
steps:
  - apply: [kueue.yaml]
  - {apply: [team.yaml], vars: {TEAM: vision}}
  - {apply: [team.yaml], vars: {TEAM: speech}}
  - {apply: [team.yaml], vars: {TEAM: search}}
  - replay: {trace: jobs.csv, queue: main, checkpoint: "${CHECKPOINT}"}
goals:
  - {tenant: search, maxWait: 10m}
