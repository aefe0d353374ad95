apiVersion: quotamark/v1
kind: Scenario
description: |
  A week of synthetic jobs of eight teams, each with a Kueue queue, on one shared group.
  GPUS is the quota of vision, and each other team's quota has its name. FLOOR is the group's minimum size, and
  UNNEEDED how long an idle node stays. Run it with --engine virtual.
config: config.yaml
vars:
  GPUS: "160"
  SPEECH: "96"
  LANGUAGE: "96"
  SEARCH: "64"
  RANKING: "64"
  ROBOTICS: "64"
  BIOLOGY: "48"
  WEATHER: "80"
  FLOOR: "0"
  UNNEEDED: 10m
autoscalerFlags: ["--scale-down-unneeded-time=${UNNEEDED}"]
timers: stock
steps:
  - apply: [flavor.yaml]
  - {apply: [team.yaml], vars: {TEAM: vision, QUOTA: "${GPUS}"}}
  - {apply: [team.yaml], vars: {TEAM: speech, QUOTA: "${SPEECH}"}}
  - {apply: [team.yaml], vars: {TEAM: language, QUOTA: "${LANGUAGE}"}}
  - {apply: [team.yaml], vars: {TEAM: search, QUOTA: "${SEARCH}"}}
  - {apply: [team.yaml], vars: {TEAM: ranking, QUOTA: "${RANKING}"}}
  - {apply: [team.yaml], vars: {TEAM: robotics, QUOTA: "${ROBOTICS}"}}
  - {apply: [team.yaml], vars: {TEAM: biology, QUOTA: "${BIOLOGY}"}}
  - {apply: [team.yaml], vars: {TEAM: weather, QUOTA: "${WEATHER}"}}
  - replay: {trace: jobs.csv, queue: main}
goals:
  - {tenant: vision, p95Wait: 5m}
  - {tenant: speech, p95Wait: 5m}
  - {tenant: language, p95Wait: 5m}
  - {tenant: search, p95Wait: 5m}
  - {tenant: ranking, p95Wait: 5m}
  - {tenant: robotics, p95Wait: 5m}
  - {tenant: biology, p95Wait: 5m}
  - {tenant: weather, p95Wait: 5m}
