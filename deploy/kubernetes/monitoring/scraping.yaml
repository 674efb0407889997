apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: dialog-nlu
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: dialog-nlu
  podMetricsEndpoints:
    - port: metrics
      interval: 30s
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/part-of: dialog-nlu
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: metrics
