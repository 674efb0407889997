apiVersion: apps/v1
kind: Deployment
metadata:
  name: server
spec:
  # No `replicas`: applying it again would undo the autoscaler's choice.
  # An old pod goes only when a new one has been ready for a while, so a model that cannot serve takes no traffic.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/name: server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: server
    spec:
      automountServiceAccountToken: false
      # A Service named nlu would otherwise set NLU_PORT to a URL.
      enableServiceLinks: false
      # The pause before stopping, then NLU_DRAIN_TIMEOUT, and some to spare.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: server
      containers:
        - name: server
          image: dialog-nlu-server:0.2.0
          envFrom:
            - configMapRef: {name: server}
          env:
            - name: NLU_TOKEN
              valueFrom:
                secretKeyRef: {name: nlu, key: token}
            - name: NLU_REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: nlu, key: redis-password}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 90
          # A server that loses Redis stays in the Service, for the calls that store nothing.
          readinessProbe:
            grpc: {port: 50052, service: routing}
            periodSeconds: 3
            timeoutSeconds: 3
          # Not readiness: restarting a server would not bring back Redis or Triton.
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            timeoutSeconds: 5
          lifecycle:
            # Nodes go on sending new connections for a moment after the pod has left the Service.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models}
---
apiVersion: v1
kind: Service
metadata:
  name: server
spec:
  selector:
    app.kubernetes.io/name: server
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 8080, targetPort: http}
