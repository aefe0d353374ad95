apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: etl}
spec: {hard: {requests.cpu: 64}}
---
apiVersion: v1
kind: Pod
metadata: {name: extract, namespace: etl}
spec: {nodeName: legacy-1, containers: [{name: app, image: app, resources: {requests: {cpu: 10}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: transform, namespace: etl}
spec: {nodeName: legacy-2, containers: [{name: app, image: app, resources: {requests: {cpu: 7}}}]}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: backfill, namespace: etl}
spec: {nodeName: legacy-1, containers: [{name: app, image: app, resources: {requests: {cpu: 20}}}]}
status: {phase: Succeeded}
---
apiVersion: v1
kind: Pod
metadata: {name: export, namespace: etl}
spec: {nodeName: legacy-2, containers: [{name: app, image: app, resources: {requests: {cpu: 20}}}]}
status: {phase: Failed}
