apiVersion: v1
kind: Namespace
metadata: {name: dubbing, labels: {kubesphere.io/workspace: studio}}
---
apiVersion: quota.kubesphere.io/v1alpha2
kind: ResourceQuota
metadata: {name: studio}
spec: {selector: {kubesphere.io/workspace: studio}, quota: {hard: {requests.cpu: 160}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: dubbing}
spec: {hard: {requests.cpu: 25}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mixer, namespace: dubbing}
spec:
  replicas: 14
  selector: {matchLabels: {app: mixer}}
  template:
    metadata: {labels: {app: mixer}}
    spec:
      tolerations: [{key: quotamark/tenant, value: studio}]
      containers: [{name: app, image: app, resources: {requests: {cpu: 5}}}]
