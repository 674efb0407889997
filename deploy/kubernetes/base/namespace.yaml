apiVersion: v1
kind: Namespace
metadata:
  name: nlu
  labels:
    app.kubernetes.io/component: models
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
