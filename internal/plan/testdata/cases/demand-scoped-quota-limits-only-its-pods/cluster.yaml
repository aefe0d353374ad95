apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: express}
value: 1000
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: express, namespace: ci}
spec:
  hard: {requests.cpu: 12}
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [express]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hotfix, namespace: ci}
spec:
  replicas: 8
  selector: {matchLabels: {app: hotfix}}
  template:
    metadata: {labels: {app: hotfix}}
    spec:
      priorityClassName: express
      tolerations: [{key: quotamark/tenant, value: ci}]
      containers: [{name: app, image: app, resources: {requests: {cpu: 4}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nightly, namespace: ci}
spec:
  replicas: 7
  selector: {matchLabels: {app: nightly}}
  template:
    metadata: {labels: {app: nightly}}
    spec:
      tolerations: [{key: quotamark/tenant, value: ci}]
      containers: [{name: app, image: app, resources: {requests: {cpu: 4}}}]
