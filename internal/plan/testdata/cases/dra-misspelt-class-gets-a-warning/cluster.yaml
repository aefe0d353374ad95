apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {gpu.nvida.com.deviceclass.resource.k8s.io/devices: 4}}
