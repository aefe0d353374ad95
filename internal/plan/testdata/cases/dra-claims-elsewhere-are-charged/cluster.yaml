apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {gpu.nvidia.com.deviceclass.resource.k8s.io/devices: 10}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: held, namespace: maps}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com, count: 4}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: a, namespace: maps}
spec:
  nodeName: elsewhere
  resourceClaims: [{name: gpu, resourceClaimName: held}]
  containers: [{name: main, image: none, resources: {}}]
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: b, namespace: maps}
spec:
  nodeName: elsewhere
  resourceClaims: [{name: gpu, resourceClaimName: held}]
  containers: [{name: main, image: none, resources: {}}]
status: {phase: Running}
