apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
spec:
  replicas: 4
  selector:
    matchLabels: {app: serve}
  template:
    metadata:
      labels: {app: serve}
    spec:
      containers:
        - name: model
          image: model
          resources:
            limits: {nvidia.com/gpu: 1}
