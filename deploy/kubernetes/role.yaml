# All that the control plane may do in the cluster. Launchers get no token at all.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: control-plane
  namespace: uni-gate
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: run-launchers
  namespace: uni-gate
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete, deletecollection]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [get, create]
  # A pod that a quota or a policy refuses leaves only an event to say why.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: run-launchers
  namespace: uni-gate
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: run-launchers
subjects:
  - kind: ServiceAccount
    name: control-plane
    namespace: uni-gate
