apiVersion: v1
kind: Namespace
metadata: {name: lab, labels: {site: east}}
---
apiVersion: capsule.clastix.io/v1beta2
kind: ResourcePool
metadata: {name: east}
spec: {selectors: [{matchLabels: {site: east}}], quota: {hard: {requests.cpu: 40}}}
---
apiVersion: capsule.clastix.io/v1beta2
kind: ResourcePool
metadata: {name: tiny}
spec: {selectors: [{matchLabels: {site: east}}], quota: {hard: {requests.cpu: 2}}}
---
apiVersion: capsule.clastix.io/v1beta2
kind: ResourcePool
metadata: {name: west}
spec: {selectors: [{matchLabels: {site: west}}], quota: {hard: {requests.cpu: 400}}}
---
apiVersion: capsule.clastix.io/v1beta2
kind: ResourcePoolClaim
metadata: {name: cores, namespace: lab}
spec: {claim: {requests.cpu: 12}}
