apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: wiki}
spec: {hard: {pods: 200}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: log-shipper, namespace: kube-system}
spec:
  selector: {matchLabels: {app: log-shipper}}
  template:
    metadata: {labels: {app: log-shipper}}
    spec: {containers: [{name: app, image: app, resources: {requests: {memory: 3Gi}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: renderer, namespace: wiki}
spec:
  replicas: 9
  selector: {matchLabels: {app: renderer}}
  template:
    metadata: {labels: {app: renderer}}
    spec: {containers: [{name: app, image: app, resources: {requests: {memory: 10Gi}}}]}
