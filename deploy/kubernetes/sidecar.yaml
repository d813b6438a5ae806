# A training job on a real mount, which a privileged sidecar makes. The trainer has no privileges, and
# its image needs no ckptfs. It takes Kubernetes 1.29 or later. See docs/recipes.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: train-on-a-mount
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
      # The trainer is stopped first, and the sidecar uploads in what is left of this.
      terminationGracePeriodSeconds: 600
      # So ckptfs sees how a writer ended. Nor is the trainer PID 1, which would ignore SIGTERM.
      shareProcessNamespace: true
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
      initContainers:
        - name: ckptfs
          image: ckptfs # deploy/Containerfile, with its default BASE.
          restartPolicy: Always # This makes it a sidecar.
          # The mount is below the volume's top, so that a restarted sidecar can clear a dead one.
          command:
            [ckptfs, run, "s3://my-bucket/run-7", /checkpoints/run, --cache-dir, /cache, -o, allow_other, --]
          # This runs once the store is recovered, mounted and healed. It fails if there is no mount.
          args:
            - sh
            - -ec
            - |
              mountpoint /checkpoints/run
              echo "$CKPTFS_LATEST" >/checkpoints/latest
              exec sleep infinity
          # The trainer starts when this passes. The mount alone would be too early: healing follows it.
          startupProbe:
            exec:
              command: [sh, -c, "test -s /checkpoints/latest && mountpoint -q /checkpoints/run"]
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          envFrom:
            - secretRef:
                name: bucket-keys
          securityContext:
            privileged: true # For /dev/fuse, and for Bidirectional.
          volumeMounts:
            - name: checkpoints
              mountPath: /checkpoints
              mountPropagation: Bidirectional
            - name: cache
              mountPath: /cache
      containers:
        - name: trainer
          image: my-trainer
          command: [sh, -ec, 'read -r CKPTFS_LATEST </checkpoints/latest; export CKPTFS_LATEST; exec "$@"', sh]
          args: [python, train.py, --output-dir, /checkpoints/run]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: checkpoints
              mountPath: /checkpoints
              mountPropagation: HostToContainer
      volumes:
        - name: checkpoints
          emptyDir: {}
        - name: cache
          emptyDir: {}
