apiVersion: tenant.kubesphere.io/v1beta1
kind: Workspace
metadata:
  name: research
---
apiVersion: quota.kubesphere.io/v1alpha2
kind: ResourceQuota
metadata:
  name: research
  labels: {kubesphere.io/workspace: research}
spec:
  selector: {kubesphere.io/workspace: research}
  quota:
    hard: {requests.cpu: 12}
---
apiVersion: v1
kind: Namespace
metadata:
  name: speech
  labels: {kubesphere.io/workspace: research}
---
apiVersion: v1
kind: Namespace
metadata:
  name: vision
  labels: {kubesphere.io/workspace: research}
