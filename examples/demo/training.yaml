apiVersion: apps/v1
kind: Deployment
metadata:
  name: training
  namespace: vision
spec:
  replicas: 10
  selector:
    matchLabels: {app: training}
  template:
    metadata:
      labels: {app: training}
    spec:
      containers:
        - name: trainer
          image: trainer  # never pulled
          resources:
            requests: {cpu: 2, memory: 8Gi}
            limits: {nvidia.com/gpu: 1}
