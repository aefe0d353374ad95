apiVersion: v1
kind: ResourceQuota
metadata: {name: limits, namespace: maps}
spec: {hard: {pods: 100}}
---
apiVersion: batch.example.com/v1
kind: Sweep
metadata: {name: a}
spec:
  tasks:
    - template: {spec: {containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2}}}]}}
---
apiVersion: batch.example.com/v1
kind: Sweep
metadata: {name: b}
spec:
  tasks:
    - template: {spec: {containers: [{name: main, image: none, resources: {limits: {nvidia.com/gpu: 2}}}]}}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: gpus}
spec: {limits: {cpu: 100}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 9}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web}
spec: {secretName: web}
