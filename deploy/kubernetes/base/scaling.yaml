apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: server
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: server}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        # In cores, not as a share of the request: a server's one process can be saturated at one core, whatever its
        # pod is given. Well under that, since old replicas keep their streams for minutes after a new one starts.
        target: {type: AverageValue, averageValue: 600m}
  behavior:
    # Each pod that goes makes its clients reconnect.
    scaleDown:
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: server
spec:
  maxUnavailable: 1
  # Draining the node of Redis or Triton turns every server unready, which would otherwise block that same drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: server
