apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: games}
spec: {hard: {requests.cpu: 56}}
---
apiVersion: v1
kind: Pod
metadata: {name: lobby, namespace: games}
spec: {nodeName: legacy-1, containers: [{name: app, image: app, resources: {requests: {cpu: 2}}}]}
status:
  phase: Running
  containerStatuses: [{name: app, allocatedResources: {cpu: 12}, resources: {requests: {cpu: 12}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: arena, namespace: games}
spec: {nodeName: legacy-2, containers: [{name: app, image: app, resources: {requests: {cpu: 10}}}]}
status:
  phase: Running
  containerStatuses: [{name: app, allocatedResources: {cpu: 1}, resources: {requests: {cpu: 1}}}]
