apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: nlu
labels:
  - pairs:
      app.kubernetes.io/part-of: dialog-nlu
    includeTemplates: true
resources:
  - namespace.yaml
  - models.yaml
  - trainer.yaml
  - redis.yaml
  - server.yaml
  - scaling.yaml
  - network.yaml
configMapGenerator:
  # The name gets a hash of the content, so a change of any setting, the model included, is a rolling update.
  - name: server
    literals:
      - NLU_MODEL=/models/v1
      # A pod keeps the model that it started with.
      - NLU_RELOAD_INTERVAL=0
      - NLU_REDIS=redis://redis:6379
      # A Service balances connections, not turns, so new replicas get work only as clients reconnect.
      - NLU_MAX_CONNECTION_AGE=300
      - NLU_DRAIN_TIMEOUT=20
      # Where your users are. It sets the date of turns that bring no clock of their own.
      - NLU_TIMEZONE=UTC
