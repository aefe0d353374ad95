apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: chat}
spec: {hard: {pods: 200}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: relay, namespace: chat}
spec:
  replicas: 12
  selector: {matchLabels: {app: relay}}
  template:
    metadata: {labels: {app: relay}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 4}}}]}
