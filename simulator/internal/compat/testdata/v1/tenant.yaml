{apiVersion: v1, kind: Namespace, metadata: {name: vision}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: gpus, namespace: vision}
spec:
  hard: {requests.nvidia.com/gpu: "${GPUS}"}
