apiVersion: v1
kind: ResourceQuota
metadata:
  name: gpus
  namespace: vision
spec:
  hard: {gpu.nvidia.com.deviceclass.resource.k8s.io/devices: 10}
