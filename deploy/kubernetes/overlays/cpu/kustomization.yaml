# No Triton: each server runs the model itself, with ONNX Runtime.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: server
      spec:
        template:
          spec:
            containers:
              - name: server
                resources:
                  requests: {cpu: "2", memory: 2Gi}
                  limits: {cpu: "2", memory: 2Gi}
