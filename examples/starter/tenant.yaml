# Replace this with your own quotas, Profiles or workspaces.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: compute
  namespace: team
spec:
  hard:
    requests.cpu: 64
    requests.nvidia.com/gpu: ${GPUS}
