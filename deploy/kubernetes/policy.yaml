# No traffic in or out. Some clusters ignore this, so the worker also takes sockets away from the launcher.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: uni-gate
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
