apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  replicas: 1
  # Two at once would each hold a part of every conversation.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: redis
  template:
    metadata:
      labels:
        app.kubernetes.io/name: redis
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: redis
          image: redis:7.4.11-alpine
          args:
            - redis-server
            - --port
            - "6379"
            - --requirepass
            - $(REDISCLI_AUTH)
            # If the password is empty, this refuses every other pod.
            - --protected-mode
            - "yes"
            # When full, refuse new turns. Eviction would forget live conversations and deletions.
            - --maxmemory
            - 1gb
            - --maxmemory-policy
            - noeviction
            # Users' words stay off the disk.
            - --save
            - ""
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: {name: nlu, key: redis-password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command: [redis-cli, -e, -p, "6379", ping]
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            exec:
              command: [redis-cli, -e, -p, "6379", ping]
            timeoutSeconds: 3
            failureThreshold: 6
          # maxmemory leaves out fragmentation, so the container needs more.
          resources:
            requests: {cpu: 500m, memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector:
    app.kubernetes.io/name: redis
  ports:
    - {name: redis, port: 6379, targetPort: redis}
