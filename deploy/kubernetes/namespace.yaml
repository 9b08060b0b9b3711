apiVersion: v1
kind: Namespace
metadata:
  name: a2a-comms
  labels:
    pod-security.kubernetes.io/enforce: restricted
