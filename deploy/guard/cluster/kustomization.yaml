# The permissions of a guard of real nodes, in serve or compiled in. It can change neither Nodes nor pods.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../cluster
patches:
  # Removes the rules for simulated nodes. Each test fails the build if another rule has taken that place.
  - target: {kind: ClusterRole, name: quotamark}
    patch: |
      - {op: test, path: /rules/0, value: {apiGroups: [""], resources: [nodes], verbs: [patch, delete]}}
      - {op: remove, path: /rules/0}
      - {op: test, path: /rules/0, value: {apiGroups: [""], resources: [pods], verbs: [patch]}}
      - {op: remove, path: /rules/0}
      - {op: test, path: /rules/0, value: {apiGroups: [""], resources: [nodes], verbs: [create]}}
      - {op: remove, path: /rules/0}
      - {op: test, path: /rules/0, value: {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [create]}}
      - {op: remove, path: /rules/0}
      - {op: test, path: /rules/0, value: {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [create]}}
      - {op: remove, path: /rules/0}
