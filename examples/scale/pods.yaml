apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${NAME}
  namespace: load
spec:
  replicas: ${COUNT}
  selector:
    matchLabels: {app: "${NAME}"}
  template:
    metadata:
      labels: {app: "${NAME}"}
    spec:
      containers:
        - name: main
          image: pause
          ports: [{containerPort: 8080, hostPort: "${HOST_PORT}"}]  # 0 means no host port
          resources:
            requests: {cpu: "${CPU}"}
