# Spreads a sweep over a cluster, as eight shards that write to one volume. The claim sweeps must be ReadWriteMany, and
# hold the scenario in the folder week. Replace the image with one that has quotamark-sim.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 8
  template:
    spec:
      # A shard that starts again resumes.
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      containers:
        - name: sweep
          image: quotamark-sim
          command: [quotamark-sim, sweep, /data/week, --out, /data/out]
          args:
            - --vary=GPUS=96,112,128,144,160
            - --vary=FLOOR=0,8,16,24,32
            - --shard=$(SHARD)/8
          env:
            - name: SHARD
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-completion-index']"}
          resources:
            requests: {cpu: 2, memory: 2Gi}
            limits: {cpu: 2, memory: 2Gi}
          volumeMounts: [{name: data, mountPath: /data}]
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: sweeps}
