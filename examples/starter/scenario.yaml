apiVersion: quotamark/v1
kind: Scenario
description: A team with ${GPUS} GPUs runs sixteen 1-GPU pods. Try --var GPUS=6, which strands two.
config: config.yaml
vars: {GPUS: "8"}
runTime: 3s  # how long each of a Job's pods runs
steps:
  - apply: [tenant.yaml, work.yaml]
  - expect: {namespace: team, succeeded: 16}
    within: 2m
