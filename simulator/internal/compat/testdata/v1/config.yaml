apiVersion: quotamark/v1
kind: Config
gpuLabel: example.org/accelerator
cluster: {namespace: ledger, qps: 50, burst: 100}
host: {namespace: hollow, qps: 20, burst: 40}
kubemark: {image: example.org/kubemark, kubeconfigSecret: join}
profiles:
  quotaName: platform
  labelPrefix: quotas.example.org/
  defaults: {pods: 100}
nodeGroups:
  - name: vision-v100
    maxSize: 10
    tenant: {namespace: vision}
    rounding: down
    isolate: true
    backend: kwok
    node:
      resources: {cpu: 8, memory: 32Gi}
      gpu: {type: v100, count: 2, resource: nvidia.com/gpu}
      labels: {topology.kubernetes.io/zone: a}
      taints: [{key: gpu, value: present, effect: PreferNoSchedule}]
  - name: workspace
    maxSize: 3
    tenant: {clusterQuota: research}
    rounding: up
    isolate: false
    backend: kubemark
  - {name: pool, minSize: 1, maxSize: 5, backend: kwok}
