apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: edge}
spec: {hard: {pods: 200}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, namespace: edge}
spec:
  replicas: 3
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway}}
    spec:
      containers:
        - {name: app, image: app, resources: {requests: {cpu: 200m}}, ports: [{containerPort: 8443, hostPort: 8443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tunnel, namespace: edge}
spec:
  replicas: 2
  selector: {matchLabels: {app: tunnel}}
  template:
    metadata: {labels: {app: tunnel}}
    spec:
      containers:
        - {name: app, image: app, resources: {requests: {cpu: 200m}}, ports: [{containerPort: 8443, hostPort: 8443}]}
