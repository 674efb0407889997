# Scraping and alerts, for a cluster with the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
namespace: nlu
resources:
  - scraping.yaml
  - alerts.yaml
