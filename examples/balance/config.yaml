apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: zone-a
    maxSize: 20
    tenant: {namespace: web}
    node:
      resources: &size {cpu: 4, memory: 16Gi}
      labels: {topology.kubernetes.io/zone: a}
  - name: zone-b
    maxSize: 20
    tenant: {namespace: web}
    node:
      resources: *size
      labels: {topology.kubernetes.io/zone: b}
