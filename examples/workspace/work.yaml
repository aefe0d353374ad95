apiVersion: apps/v1
kind: Deployment
metadata:
  name: work
spec:
  replicas: 9
  selector:
    matchLabels: {app: work}
  template:
    metadata:
      labels: {app: work}
    spec:
      containers:
        - name: worker
          image: worker
          resources:
            requests: {cpu: 2}
