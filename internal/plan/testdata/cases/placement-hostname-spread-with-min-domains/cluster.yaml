apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: status}
spec: {hard: {pods: 200}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: probe, namespace: status}
spec:
  replicas: 16
  selector: {matchLabels: {app: probe}}
  template:
    metadata: {labels: {app: probe}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: probe}}
          minDomains: 3
      containers: [{name: app, image: app, resources: {requests: {cpu: 50m}}}]
