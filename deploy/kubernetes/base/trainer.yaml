# The template of the Jobs that ../job starts. It is a CronJob that never fires, since a Job would run when applied.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: trainer
  labels:
    app.kubernetes.io/component: models
spec:
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    spec:
      # Bad data would fail the same way again. A pod that is evicted is replaced all the same.
      backoffLimit: 0
      podFailurePolicy:
        rules:
          - action: Ignore
            onPodConditions:
              - type: DisruptionTarget
                status: "True"
      activeDeadlineSeconds: 43200
      ttlSecondsAfterFinished: 604800
      template:
        metadata:
          labels:
            app.kubernetes.io/name: trainer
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
            - name: trainer
              image: dialog-nlu-trainer:0.2.0
              args: [train, data/train.csv, --out, candidate]
              env:
                - {name: HF_HOME, value: /models/.huggingface}
                # Left alone, torch starts a thread for each of the node's cores, whatever the limit.
                - name: OMP_NUM_THREADS
                  valueFrom:
                    resourceFieldRef: {resource: limits.cpu}
              # No GPU: where Triton holds the only one, a Job that asked for it would wait for ever.
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {cpu: "4", memory: 8Gi}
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
            - name: tmp
              emptyDir: {}
