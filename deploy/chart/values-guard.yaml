# Gives the objects of deploy/guard: a gRPC proxy in front of a real provider.
config:
  mode: observe
  upstream:
    address: cloud-provider.kube-system.svc:8086
    cert: /etc/quotamark/upstream/tls.crt
    key: /etc/quotamark/upstream/tls.key
    cacert: /etc/quotamark/upstream/ca.crt
  # budgets:
  #   - {name: gpus, groups: ["a100-*"], limits: {nvidia.com/gpu: 600}}
