apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: blog}
spec: {hard: {pods: 200}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: site, namespace: blog}
spec:
  replicas: 5
  selector: {matchLabels: {app: site}}
  template:
    metadata: {labels: {app: site}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 3}}}]}
