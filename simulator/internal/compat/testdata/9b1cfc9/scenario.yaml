apiVersion: quotamark/v1
kind: Scenario
description: Two jobs of a trace wait for one queue.
config: config.yaml
vars: {GPUS: "16"}
timers: stock
steps:
  - apply: [queues.yaml]
  - stockOut: {group: spot, for: 1m0s}
  - replay:
      trace: jobs.csv
      columns: {tenant: team, duration: minutes}
      units: {duration: m}
      totals: true
      queue: main
  - {at: 10m0s, preempt: {group: vision-a100, nodes: 1}}
  - waitFor: jobs
goals:
  - {tenant: vision, p95Wait: 1h0m0s, meanWait: 1h0m0s, maxWait: 2h0m0s}
  - {cost: 500, refusals: 1}
