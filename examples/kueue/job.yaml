apiVersion: batch/v1
kind: Job
metadata:
  name: train-${INDEX}
  labels: {kueue.x-k8s.io/queue-name: training}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: trainer
          resources:
            limits: {nvidia.com/gpu: 4}
