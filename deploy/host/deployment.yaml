apiVersion: apps/v1
kind: Deployment
metadata:
  name: quotamark
  namespace: quotamark
spec:
  # More replicas are safe, as standbys. Only the leader is Ready, so they show as 1/2,
  # and a rolling update would wait for ever.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: quotamark
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quotamark
    spec:
      serviceAccountName: quotamark
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      affinity:
        # If the host is also the cluster under test, the provider must not run on a node that it created.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: autoscaling.k8s.io/nodegroup, operator: DoesNotExist}
      containers:
        - name: quotamark
          image: quotamark
          args:
            - serve
            - --config=/etc/quotamark/config/config.yaml
            - --address=:8086
            - --metrics-address=:8087
            - --tls-cert=/etc/quotamark/tls/tls.crt
            - --tls-key=/etc/quotamark/tls/tls.key
            - --tls-client-ca=/etc/quotamark/tls/ca.crt
          ports:
            - {name: grpc, containerPort: 8086}
            - {name: metrics, containerPort: 8087}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/quotamark/config, readOnly: true}
            - {name: tls, mountPath: /etc/quotamark/tls, readOnly: true}
            - {name: cluster, mountPath: /etc/quotamark/cluster, readOnly: true}
      volumes:
        - name: config
          configMap: {name: quotamark-config}
        - name: tls
          secret: {secretName: quotamark-tls}
        - name: cluster
          secret: {secretName: quotamark-kubeconfig, optional: true}
