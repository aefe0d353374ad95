# Your build of the Dockerfile.
image: quotamark

# Holds the provider, the ledger and the Lease. Helm's --namespace only says where Helm keeps its own record.
namespace: quotamark

# Makes that namespace, and the one for hollow nodes, a part of the release. Turn it off if they exist.
createNamespaces: true

# More replicas are safe, as standbys. Only the leader is Ready.
replicas: 1

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

# Quotamark's configuration, with either nodeGroups or upstream. The chart adds apiVersion, kind and cluster.namespace.
# If it is empty, the example in files/config.yaml is used. That example is not here, because Helm would merge it into
# yours. With upstream, as in values-guard.yaml, the provider gets no right to change Nodes or pods.
config: {}

# The names of Secrets that you create in the namespace.
secrets:
  # tls.crt, tls.key and ca.crt, for serving cluster-autoscaler.
  tls: quotamark-tls
  # Mounted at /etc/quotamark/upstream if config.upstream is set. An empty name mounts nothing.
  upstreamTLS: quotamark-upstream-tls
  # Mounted at /etc/quotamark/cluster if it exists.
  kubeconfig: quotamark-kubeconfig
  # The credentials for the image's registry, if it needs any.
  imagePull: ""

# These two need the Prometheus Operator. labels are those by which your Prometheus selects them.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
