apiVersion: quota.openshift.io/v1
kind: ClusterResourceQuota
metadata: {name: physics}
spec:
  selector: {labels: {matchLabels: {faculty: physics}}, annotations: {funding: grant}}
  quota: {hard: {requests.cpu: 50}}
---
apiVersion: v1
kind: Namespace
metadata: {name: optics, labels: {faculty: physics}, annotations: {funding: grant}}
---
apiVersion: v1
kind: Namespace
metadata: {name: acoustics, labels: {faculty: physics}}
---
apiVersion: v1
kind: Namespace
metadata: {name: botany, annotations: {funding: grant}}
---
apiVersion: v1
kind: Pod
metadata: {name: raytrace, namespace: optics}
spec: {nodeName: campus-1, containers: [{name: app, image: app, resources: {requests: {cpu: 11}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: echo, namespace: acoustics}
spec: {nodeName: campus-2, containers: [{name: app, image: app, resources: {requests: {cpu: 16}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: growth, namespace: botany}
spec: {nodeName: campus-3, containers: [{name: app, image: app, resources: {requests: {cpu: 16}}}]}
status: {phase: Running}
