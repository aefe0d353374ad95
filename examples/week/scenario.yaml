apiVersion: quotamark/v1
kind: Scenario
description: |
  A week of synthetic jobs of eight teams, each with a Kueue queue, on one shared group.
  GPUS is the quota of vision, and FLOOR the group's minimum size. Run it with --engine virtual.
config: config.yaml
vars: {GPUS: "160", FLOOR: "0"}
timers: stock
steps:
  - apply: [flavor.yaml]
  - {apply: [team.yaml], vars: {TEAM: vision, QUOTA: "${GPUS}"}}
  - {apply: [team.yaml], vars: {TEAM: speech, QUOTA: "96"}}
  - {apply: [team.yaml], vars: {TEAM: language, QUOTA: "96"}}
  - {apply: [team.yaml], vars: {TEAM: search, QUOTA: "64"}}
  - {apply: [team.yaml], vars: {TEAM: ranking, QUOTA: "64"}}
  - {apply: [team.yaml], vars: {TEAM: robotics, QUOTA: "64"}}
  - {apply: [team.yaml], vars: {TEAM: biology, QUOTA: "48"}}
  - {apply: [team.yaml], vars: {TEAM: weather, QUOTA: "48"}}
  - replay: {trace: jobs.csv, queue: main}
goals:
  - {tenant: vision, p95Wait: 5m}
