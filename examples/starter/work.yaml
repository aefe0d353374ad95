# Replace this with your own workloads. No image is pulled, and nothing runs.
apiVersion: batch/v1
kind: Job
metadata:
  name: training
  namespace: team
spec:
  parallelism: 8
  completions: 16
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: trainer
          image: trainer
          resources:
            limits: {cpu: 2, memory: 8Gi, nvidia.com/gpu: 1}
