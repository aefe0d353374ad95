apiVersion: v1
kind: Pod
metadata: {name: "train-${INDEX}"}
spec:
  containers:
    - {name: main, image: train, resources: {limits: {nvidia.com/gpu: "${SIZE}"}}}
