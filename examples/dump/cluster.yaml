# A synthetic dump, shortened, in the form of kubectl get -A -o yaml.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-1
      uid: general-1
      labels:
        cloud.google.com/gke-nodepool: general
        node.kubernetes.io/instance-type: e2-standard-8
        kubernetes.io/hostname: general-1
    status:
      capacity: {cpu: "8", memory: 32Gi, pods: "110"}
      allocatable: {cpu: 7910m, memory: 28Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: a100-1
      uid: a100-1
      labels:
        cloud.google.com/gke-nodepool: a100
        cloud.google.com/gke-accelerator: nvidia-tesla-a100
        node.kubernetes.io/instance-type: a2-highgpu-4g
        kubernetes.io/hostname: a100-1
    spec:
      taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    status:
      capacity: {cpu: "48", memory: 340Gi, pods: "110", nvidia.com/gpu: "4"}
      allocatable: {cpu: 47810m, memory: 322Gi, pods: "110", nvidia.com/gpu: "4"}
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: gpus, namespace: speech}
    spec:
      hard: {requests.nvidia.com/gpu: "2"}
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: gpus, namespace: vision}
    spec:
      hard: {requests.nvidia.com/gpu: "8"}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: tune-0, namespace: speech}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: train
              image: train
              env: [{name: TOKEN, value: not-copied}]
              resources:
                limits: {nvidia.com/gpu: "2"}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: tune-1, namespace: speech}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: train
              image: train
              env: [{name: TOKEN, value: not-copied}]
              resources:
                limits: {nvidia.com/gpu: "2"}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: tune-2, namespace: speech}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: train
              image: train
              env: [{name: TOKEN, value: not-copied}]
              resources:
                limits: {nvidia.com/gpu: "2"}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: train-0, namespace: vision}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: train
              image: train
              env: [{name: TOKEN, value: not-copied}]
              resources:
                limits: {nvidia.com/gpu: "4"}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: train-1, namespace: vision}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: train
              image: train
              env: [{name: TOKEN, value: not-copied}]
              resources:
                limits: {nvidia.com/gpu: "4"}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: portal, namespace: web}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: portal}
      template:
        metadata:
          labels: {app: portal}
        spec:
          containers:
            - name: portal
              image: portal
              resources:
                requests: {cpu: "2", memory: 4Gi}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: portal, namespace: web}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: portal}
      maxReplicas: 6
