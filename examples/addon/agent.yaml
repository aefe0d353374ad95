apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
        - {name: agent, image: agent}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-autoscaler
spec:
  selector:
    matchLabels: {app: agent-autoscaler}
  template:
    metadata:
      labels: {app: agent-autoscaler}
    spec:
      containers:
        - name: autoscaler
          image: cpvpa
          command:
            - /cpvpa
            - --target=DaemonSet/agent
            - --dry-run=${DRY_RUN}
            - '--default-config={"agent": {"requests": {"cpu": {"base": "10m", "step": "2m", "coresPerStep": 4, "nodesPerStep": 2}}}}'
