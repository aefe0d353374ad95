apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: render}
spec: {hard: {requests.memory: 200Gi, nvidia.com/gpu: 2}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: mocap}
spec: {hard: {requests.cpu: 36, limits.nvidia.com/gpu: 2}}
