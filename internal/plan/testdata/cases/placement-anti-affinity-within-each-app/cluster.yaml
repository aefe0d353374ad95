apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: queue}
spec: {hard: {pods: 200}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: broker, namespace: queue}
spec:
  replicas: 4
  selector: {matchLabels: {app: broker}}
  template:
    metadata: {labels: {app: broker}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: broker}}}
      containers: [{name: app, image: app, resources: {requests: {cpu: 500m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: keeper, namespace: queue}
spec:
  replicas: 2
  selector: {matchLabels: {app: keeper}}
  template:
    metadata: {labels: {app: keeper}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: keeper}}}
      containers: [{name: app, image: app, resources: {requests: {cpu: 500m}}}]
