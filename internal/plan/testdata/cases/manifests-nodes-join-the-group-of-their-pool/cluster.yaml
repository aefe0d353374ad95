apiVersion: v1
kind: Node
metadata: {name: a, labels: {cloud.google.com/gke-nodepool: web}}
status: {allocatable: {cpu: 16, memory: 64Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: f, labels: {cloud.google.com/gke-nodepool: web, cloud.google.com/gke-spot: "true"}}
status: {allocatable: {cpu: 16, memory: 64Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: b, labels: {}, annotations: {machine.openshift.io/machine: machines/infra-x7k2p}}
status: {allocatable: {cpu: 16, memory: 64Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: c, labels: {karpenter.sh/nodepool: batch, topology.kubernetes.io/zone: south}}
status: {allocatable: {cpu: 16, memory: 64Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: d, labels: {agentpool: other}}
status: {allocatable: {cpu: 16, memory: 64Gi, pods: 110}}
---
apiVersion: v1
kind: Node
metadata: {name: e, labels: {node-role.kubernetes.io/control-plane: ""}}
status: {allocatable: {cpu: 16, memory: 64Gi, pods: 110}}
