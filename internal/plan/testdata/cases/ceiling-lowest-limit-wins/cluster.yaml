apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: maps}
spec: {hard: {memory: 300Gi, limits.memory: 110Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: finance, namespace: maps}
spec: {hard: {requests.memory: 230Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: tiles}
spec: {hard: {requests.memory: 300Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: finance, namespace: tiles}
spec: {hard: {memory: 170Gi}}
