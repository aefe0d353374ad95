apiVersion: v1
kind: ResourceQuota
metadata:
  name: compute
  namespace: web
spec:
  hard:
    requests.cpu: ${CORES}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: frontend
  namespace: web
spec:
  replicas: 100
  selector:
    matchLabels: {app: frontend}
  template:
    metadata:
      labels: {app: frontend}
    spec:
      containers:
        - name: server
          image: server
          resources:
            requests: {cpu: 2}
