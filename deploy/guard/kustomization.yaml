# Deploys serve as a gRPC proxy in front of a real provider. config.yaml has its address, and may also have budgets:
#
#   budgets:
#     - {name: gpus, groups: ["a100-*"], limits: {nvidia.com/gpu: 600}}
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../account
  - cluster
  - ../host
configMapGenerator:
  - name: quotamark-config
    namespace: quotamark
    behavior: replace
    files: [config.yaml]
patches:
  - target: {kind: Deployment, name: quotamark}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: upstream, mountPath: /etc/quotamark/upstream, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: upstream, secret: {secretName: quotamark-upstream-tls}}
  # There are no hollow nodes, so the namespace kubemark goes, with all that is in it.
  - target: {kind: Namespace, name: kubemark}
    patch: |
      {$patch: delete, apiVersion: v1, kind: Namespace, metadata: {name: kubemark}}
  - target: {kind: Role|RoleBinding, namespace: kubemark}
    patch: |
      {$patch: delete, apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: quotamark}}
