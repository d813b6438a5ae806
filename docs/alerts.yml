# Example rules for Prometheus. The limits suit saves that are minutes apart.
groups:
  - name: ckptfs
    rules:
      - alert: CkptfsDown
        expr: up{job="ckptfs"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no running mount; see its log"

      - alert: CkptfsDamage
        expr: ckptfs_damaged_chunks_total > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.mountpoint }} has damaged data; ckptfs check names the files"

      - alert: CkptfsErrors
        expr: ckptfs_errors > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.mountpoint }} reports errors; ckptfs status shows them"

      - alert: CkptfsNotDurable
        expr: ckptfs_durability_lag_seconds > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A crash would cost {{ $labels.mountpoint }} more than 2 minutes of saves"

      - alert: CkptfsUploadsBehind
        expr: ckptfs_upload_lag_seconds > 900
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Losing the machine would cost {{ $labels.mountpoint }} more than 15 minutes of saves"

      - alert: CkptfsSpaceLow
        expr: ckptfs_available_bytes < increase(ckptfs_written_bytes_total[1h])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.mountpoint }} has less room than the last hour's saves took"

      - alert: CkptfsWritersWaiting
        expr: rate(ckptfs_writers_waited_seconds_total[30m]) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Training waits for {{ $labels.mountpoint }}; raise --buffer or --cache-size"

      - alert: CkptfsSaveInterrupted
        expr: increase(ckptfs_interrupted_saves_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: "A writer was killed in {{ $labels.mountpoint }}; see ckptfs status and ckptfs ls"
