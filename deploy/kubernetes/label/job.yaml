# Each pod reads the whole input, and labels its own share of the conversations into a file of its own.
apiVersion: batch/v1
kind: Job
metadata:
  name: label
  labels:
    app.kubernetes.io/part-of: dialog-nlu
spec:
  completionMode: Indexed
  # The number of shards, and how many run at once.
  completions: 4
  parallelism: 4
  # A shard that fails does not stop the others.
  backoffLimitPerIndex: 2
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      # Bad rows or wrong options would fail the same way again.
      - action: FailIndex
        onExitCodes: {operator: In, values: [1, 2]}
  ttlSecondsAfterFinished: 604800
  template:
    metadata:
      labels:
        app.kubernetes.io/name: label
        app.kubernetes.io/part-of: dialog-nlu
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: label
          image: dialog-nlu-server:0.2.0
          args:
            - label
            - data/calls.csv
            - --model=v1
            - --shard=$(JOB_COMPLETION_INDEX)/$(SHARDS)
            - --out=data/calls-$(JOB_COMPLETION_INDEX)-of-$(SHARDS).jsonl
          env:
            # kustomization.yaml copies `completions` here.
            - {name: SHARDS, value: "4"}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models}
        # For the conversations that memory has no room for.
        - name: tmp
          emptyDir: {}
