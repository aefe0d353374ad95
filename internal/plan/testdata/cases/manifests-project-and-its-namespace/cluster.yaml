apiVersion: project.openshift.io/v1
kind: Project
metadata: {name: maps, annotations: {team: geo}}
---
apiVersion: v1
kind: Namespace
metadata: {name: maps}
---
apiVersion: quota.openshift.io/v1
kind: ClusterResourceQuota
metadata: {name: geo}
spec:
  selector: {annotations: {team: geo}}
  quota: {hard: {requests.nvidia.com/gpu: 6}}
