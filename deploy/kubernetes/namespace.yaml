# Where launchers run. The cluster refuses any pod here that is not "restricted".
apiVersion: v1
kind: Namespace
metadata:
  name: uni-gate
  labels:
    pod-security.kubernetes.io/enforce: restricted
