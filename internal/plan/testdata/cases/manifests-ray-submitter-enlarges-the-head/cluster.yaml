apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: lab}
spec: {hard: {pods: 200}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: tune, namespace: lab}
spec:
  submissionMode: SidecarMode
  rayClusterSpec:
    headGroupSpec:
      template: {spec: {containers: [{name: ray, image: ray, resources: {requests: {cpu: 3}}}]}}
    workerGroupSpecs:
      - groupName: small
        replicas: 1
        template: {spec: {containers: [{name: ray, image: ray, resources: {requests: {cpu: 2800m}}}]}}
