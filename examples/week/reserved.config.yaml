apiVersion: quotamark/v1
kind: Config
# The prices are invented, for one node and one hour.
nodeGroups:
  - name: reserved
    minSize: ${RESERVED}
    maxSize: ${RESERVED}
    backend: kwok
    price: 18
    node: &node
      resources: {cpu: 96, memory: 680Gi}
      gpu: {type: nvidia-tesla-a100, count: 8}
  - name: on-demand
    maxSize: 200
    backend: kwok
    price: 29
    bootTime: 4m
    node: *node
