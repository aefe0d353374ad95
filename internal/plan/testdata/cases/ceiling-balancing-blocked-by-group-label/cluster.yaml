apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: stream}
spec: {hard: {requests.cpu: 40}}
