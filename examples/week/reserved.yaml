apiVersion: quotamark/v1
kind: Scenario
description: |
  The same week with RESERVED nodes at a lower price, and the rest on demand. The first day, in which the cluster fills,
  is left out. Run it with --engine virtual.
config: reserved.config.yaml
vars: {RESERVED: "24"}
window: {from: 24h, to: 168h}
steps:
  - apply: [flavor.yaml]
  - {apply: [team.yaml], vars: {TEAM: vision, QUOTA: "160"}}
  - {apply: [team.yaml], vars: {TEAM: speech, QUOTA: "96"}}
  - {apply: [team.yaml], vars: {TEAM: language, QUOTA: "96"}}
  - {apply: [team.yaml], vars: {TEAM: search, QUOTA: "64"}}
  - {apply: [team.yaml], vars: {TEAM: ranking, QUOTA: "64"}}
  - {apply: [team.yaml], vars: {TEAM: robotics, QUOTA: "64"}}
  - {apply: [team.yaml], vars: {TEAM: biology, QUOTA: "48"}}
  - {apply: [team.yaml], vars: {TEAM: weather, QUOTA: "80"}}
  - replay: {trace: jobs.csv, queue: main}
goals:
  - {p95Wait: 5m}
