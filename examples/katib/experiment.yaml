apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata:
  name: horizon
  namespace: forecasting
spec:
  objective: {type: minimize, objectiveMetricName: error}
  algorithm: {algorithmName: random}
  parallelTrialCount: 6
  maxTrialCount: 12
  parameters:
    - name: window
      parameterType: int
      feasibleSpace: {min: "7", max: "90"}
  trialTemplate:
    primaryContainerName: fit
    trialParameters:
      - {name: days, reference: window}
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec:
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: fit
                image: forecaster
                command: [fit, "--days=${trialParameters.days}"]
                resources:
                  limits: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}
