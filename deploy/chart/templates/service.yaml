apiVersion: v1
kind: Service
metadata:
  name: quotamark
  namespace: {{ quote .Values.namespace }}
spec:
  selector:
    app.kubernetes.io/name: quotamark
  ports:
    - {name: grpc, port: 8086, targetPort: grpc}
    - {name: metrics, port: 8087, targetPort: metrics}
