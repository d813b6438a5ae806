# A training job under `ckptfs run`. It needs no privileges, and passes the "restricted" level of Pod
# Security. Such a pod has no FUSE, so ckptfs works on a plain directory. See docs/recipes.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  backoffLimit: 6
  # A store has one writer, so the next pod must not start while this one still uploads.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # Preemption, eviction and a lost node do not count towards backoffLimit.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
  template:
    spec:
      restartPolicy: Never
      # For the trainer's last save and for its upload, together.
      terminationGracePeriodSeconds: 600
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: trainer
          image: my-trainer-ckptfs # deploy/Containerfile, with your trainer's image as BASE.
          command: [ckptfs, run, "s3://my-bucket/run-7", /checkpoints/run, --cache-dir, /cache, --]
          args: [python, train.py, --output-dir, /checkpoints/run]
          envFrom:
            - secretRef:
                name: bucket-keys
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: checkpoints
              mountPath: /checkpoints
            - name: cache
              mountPath: /cache
      volumes:
        - name: checkpoints
          emptyDir: {}
        - name: cache
          emptyDir: {}
