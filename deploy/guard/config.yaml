apiVersion: quotamark/v1
cluster:
  namespace: quotamark
kind: Config
mode: observe
upstream:
  address: cloud-provider.kube-system.svc:8086
  cacert: /etc/quotamark/upstream/ca.crt
  cert: /etc/quotamark/upstream/tls.crt
  key: /etc/quotamark/upstream/tls.key
