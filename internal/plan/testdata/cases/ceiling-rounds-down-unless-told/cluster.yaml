apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: strict}
spec: {hard: {requests.nvidia.com/gpu: 6}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: lenient}
spec: {hard: {requests.nvidia.com/gpu: 6}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: large}
spec: {hard: {requests.nvidia.com/gpu: 20}}
