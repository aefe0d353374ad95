apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: lab}
spec: {hard: {pods: 200}}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: sweep, namespace: lab}
spec:
  replicatedJobs:
    - name: shard
      replicas: 3
      template:
        metadata: {annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: kubernetes.io/hostname}}
        spec:
          parallelism: 2
          template:
            spec:
              restartPolicy: Never
              containers: [{name: app, image: app, resources: {requests: {cpu: 500m}}}]
