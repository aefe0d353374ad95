apiVersion: kubeflow.org/v1
kind: Profile
metadata:
  name: forecasting
  labels:
    quotas.statcan.gc.ca/gpu: "4"
spec:
  owner: {kind: Group, name: forecasting}
