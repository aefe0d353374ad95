{{- $upstreamTLS := and (include "quotamark.guards" .) .Values.secrets.upstreamTLS -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quotamark
  namespace: {{ quote .Values.namespace }}
spec:
  replicas: {{ .Values.replicas }}
  # Only the leader is Ready, so a rolling update would wait for ever.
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
      {{- with .Values.secrets.imagePull }}
      imagePullSecrets:
        - name: {{ quote . }}
      {{- end }}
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
          image: {{ quote .Values.image }}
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
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/quotamark/config, readOnly: true}
            - {name: tls, mountPath: /etc/quotamark/tls, readOnly: true}
            - {name: cluster, mountPath: /etc/quotamark/cluster, readOnly: true}
            {{- if $upstreamTLS }}
            - {name: upstream, mountPath: /etc/quotamark/upstream, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "quotamark.configName" . }} }
        - name: tls
          secret: {secretName: {{ quote .Values.secrets.tls }} }
        - name: cluster
          secret: {secretName: {{ quote .Values.secrets.kubeconfig }}, optional: true}
        {{- if $upstreamTLS }}
        - name: upstream
          secret: {secretName: {{ quote $upstreamTLS }} }
        {{- end }}
