# Model folders, training data and Triton's repository. The trainer writes; the servers and Triton only read.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: models
  labels:
    app.kubernetes.io/component: models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
