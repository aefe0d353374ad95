apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: captions}
spec: {hard: {requests.nvidia.com/gpu: 9}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: model, namespace: captions}
spec:
  replicas: 15
  selector: {matchLabels: {app: model}}
  template:
    metadata: {labels: {app: model}}
    spec: {containers: [{name: app, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]}
