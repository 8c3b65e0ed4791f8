# The least that devrag needs, in the namespace of `executor.namespace`:
#   kubectl create namespace devrag && kubectl apply --namespace devrag --filename docs/kubernetes/rbac.yaml
# Use a namespace of its own: whoever can create Jobs there can read its Secrets, and these rules allow `exec` in all its pods.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: devrag
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: devrag
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: devrag
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: devrag
subjects:
  # Or the User or Group of the kubeconfig that devrag runs with.
  - kind: ServiceAccount
    name: devrag
