apiVersion: quotamark/v1
kind: Config
nodeGroups:
  - name: hollow
    maxSize: 4
    backend: kubemark
    node: {resources: {cpu: 8, memory: 32Gi}, labels: {kubernetes.io/os: windows}}
  - name: fake
    maxSize: 7
    backend: kwok
    node: {resources: {cpu: 8, memory: 32Gi}, labels: {kubernetes.io/os: windows}}
