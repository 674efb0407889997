apiVersion: apps/v1
kind: Deployment
metadata:
  name: triton
spec:
  replicas: 1
  # An old pod goes first. With no spare GPU, a new one would wait for ever for the one that the old pod holds.
  strategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  # The image is about 9 GB to pull.
  progressDeadlineSeconds: 1800
  selector:
    matchLabels:
      app.kubernetes.io/name: triton
  template:
    metadata:
      labels:
        app.kubernetes.io/name: triton
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 45
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: triton
          # Its torch must be no older than the trainer's, so raise this tag before the torch in constraints.txt.
          image: nvcr.io/nvidia/tritonserver:26.09-py3
          args:
            # It fails if Triton finds no GPU, waits for the repository, and ends a Triton whose models stop working.
            - sh
            - /scripts/start-triton.sh
            - /models/triton_repo
            - --disable-auto-complete-config
            # New models load beside the old, with no restart and no second GPU. Nobody can load one over the network.
            - --model-control-mode=poll
            - --repository-poll-secs=5
            # One broken model must not take the others out of service. Each server checks its own.
            - --strict-readiness=false
            - --exit-on-error=false
            # Servers reconnect, and so spread to new replicas.
            - --grpc-max-connection-age=300000
            - --http-port=8000
            - --grpc-port=8001
            - --metrics-port=8002
          env:
            # cuDNN would run the GRUs in TF32, whose three digits are too few to give the CPU's answers.
            - {name: NVIDIA_TF32_OVERRIDE, value: "0"}
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          # It listens only once it has loaded and warmed the models that it found.
          startupProbe:
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: scripts, mountPath: /scripts, readOnly: true}
      volumes:
        - name: scripts
          configMap: {name: triton}
        - name: models
          persistentVolumeClaim: {claimName: models}
---
# Not headless: servers find a replaced pod at once behind a fixed address, where gRPC would be slow to ask DNS again.
apiVersion: v1
kind: Service
metadata:
  name: triton
spec:
  selector:
    app.kubernetes.io/name: triton
  ports:
    - {name: grpc, port: 8001, targetPort: grpc}
---
# Not minAvailable, under which a lone replica's node could never be drained.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: triton
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: triton
---
# Triton has no password, so this is its only protection.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: triton
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: triton
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: server
      ports:
        - port: 8001
