apiVersion: quotamark/v1
kind: Scenario
description: |
  A Kubeflow Profile with 4 GPUs tunes a model: twelve 1-GPU trials, six at a time, on
  2-GPU nodes. Four trials run at once, on two nodes. No training runs: each takes 3 s.
config: config.yaml
runTime: 3s
steps:
  - apply: [profile.yaml, experiment.yaml]
  - expect: {group: gpu, nodes: 2}
  - expect: {namespace: forecasting, succeeded: 12}
    within: 3m
  - name: The suggestion service goes, and then the nodes
    expect: {group: gpu, nodes: 0, namespace: forecasting, running: 0}
