apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: vision
    # Over gRPC, cluster-autoscaler discovers a group's devices only from an existing node, and not from the template.
    minSize: ${MIN_SIZE}
    maxSize: 20
    backend: ${BACKEND}
    tenant: {namespace: vision}
    node:
      resources: {cpu: 48, memory: 340Gi}
      gpu: {type: NVIDIA A100-SXM4-80GB, count: 4, driver: gpu.nvidia.com}
