groups:
  - name: postsift
    rules:
      - alert: PostsiftDown
        expr: up{job="postsift"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "postsift on {{ $labels.instance }} does not answer."
          action: Read its log, and run postsift doctor with its settings.

      # More attempts fail than succeed. The window outlasts Postfix's pause between retries.
      - alert: PostsiftNextHopDown
        expr: |
          (sum by (instance, frontend) (increase(postsift_errors_total{kind="relay"}[10m])) >= 2)
          > sum by (instance, frontend) (increase(postsift_messages_total{action=~"accept|tag|skip|unscanned"}[10m]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "postsift on {{ $labels.instance }} cannot pass mail on, and defers it."
          action: Run postsift doctor with its settings. The senders will retry.

      - alert: PostsiftScansFailing
        expr: sum by (instance) (increase(postsift_errors_total{kind=~"scan|internal"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "postsift on {{ $labels.instance }} failed to scan mail."
          action: Look for reason=error and kind=internal in its log, and report the bug.

      - alert: PostsiftSpoolFull
        expr: sum by (instance) (increase(postsift_errors_total{kind="spool"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "postsift on {{ $labels.instance }} has no room for large mail, and defers it."
          action: Free space in TMPDIR, or raise limits.spool_bytes.

      - alert: PostsiftOutOfDescriptors
        expr: sum by (instance) (increase(postsift_errors_total{kind="descriptors"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "postsift on {{ $labels.instance }} is short of file descriptors, so connections wait."
          action: Raise its hard limit on open files (LimitNOFILE in systemd), and restart it.

      - alert: PostsiftStateFailing
        expr: sum by (instance) (increase(postsift_errors_total{kind="state"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "postsift on {{ $labels.instance }} cannot use its state: a file failed, or PostgreSQL is down, slow or full."
          action: Look for kind=state in its log, which gives the cause. Mail flows on, unless it must be held.

      - alert: PostsiftQuarantineFailing
        expr: sum by (instance) (increase(postsift_errors_total{kind="quarantine"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "postsift on {{ $labels.instance }} cannot store mail that it must hold, and defers it."
          action: Its log gives the cause. Mend the state, or delete held mail, or raise limits.quarantine_bytes.

      # Spammers' name servers often fail, and one message may cause several failures.
      - alert: PostsiftDnsFailing
        expr: |
          (sum by (instance) (increase(postsift_errors_total{kind="dns"}[30m])) >= 10)
          > 0.5 * sum by (instance) (increase(postsift_messages_total{action!="skip"}[30m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "postsift on {{ $labels.instance }} cannot check senders: look-ups fail, or a DNS list blocks it."
          action: Run postsift doctor with its settings. Mail flows on, and more spam may get through.

      - alert: PostsiftLoginOverLimit
        expr: sum by (instance) (increase(postsift_errors_total{kind="rate"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "A login on {{ $labels.instance }} is past recipients_per_hour. The account may be stolen."
          action: Look for reason=rate in the log, which names the login. If its owner did not send the mail, lock it.

      - alert: PostsiftLogLinesDropped
        expr: sum by (instance) (increase(postsift_log_lines_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "postsift on {{ $labels.instance }} is dropping log lines."
          action: Check what reads its standard error, and the disk that holds the log. Mail flows on.

      - alert: PostsiftReloadRefused
        expr: sum by (instance) (increase(postsift_reloads_total{result="refused"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "postsift on {{ $labels.instance }} refused new settings or a new model."
          action: Mend the cause that event=reload_refused gives, or the next start will fail.

      - alert: PostsiftWorkersDying
        expr: sum by (instance) (increase(postsift_worker_restarts_total[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: "postsift on {{ $labels.instance }} keeps losing workers."
          action: Look for event=worker_lost in its log, and check its memory limit.

      # Each side needs 100 messages, so that a quiet hour proves nothing.
      - alert: PostsiftSpamShareJumped
        expr: |
          (
            sum by (job) (increase(postsift_messages_total{action=~"tag|hold|reject|quarantine"}[1h]))
            / (sum by (job) (increase(postsift_messages_total{action=~"accept|tag|hold|reject|quarantine"}[1h])) >= 100)
          ) - (
            sum by (job) (increase(postsift_messages_total{action=~"tag|hold|reject|quarantine"}[1d] offset 1h))
            / (sum by (job) (increase(postsift_messages_total{action=~"accept|tag|hold|reject|quarantine"}[1d] offset 1h)) >= 100)
          ) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The share of spam is more than 25 points above that of the day before.
          action: Check that it is spam. If not, undo the last change of model, corrections or lists.
