# Run: promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a healthy daemon with a stray relay fault, some failed look-ups and a few slow clients
    interval: 1m
    input_series:
      - {series: 'up{job="postsift",instance="a"}', values: 1x1700}
      - {series: 'postsift_messages_total{job="postsift",instance="a",frontend="smtp",action="accept"}', values: 0+8x1700}
      - {series: 'postsift_messages_total{job="postsift",instance="a",frontend="smtp",action="tag"}', values: 0+2x1700}
      - {series: 'postsift_errors_total{job="postsift",instance="a",frontend="smtp",kind="relay"}', values: 0+1x1700}
      - {series: 'postsift_errors_total{job="postsift",instance="a",frontend="smtp",kind="timeout"}', values: 0+1x1700}
      - {series: 'postsift_errors_total{job="postsift",instance="a",frontend="none",kind="dns"}', values: 0+3x1700}
      - {series: 'postsift_reloads_total{job="postsift",instance="a",result="ok"}', values: 0+1x1700}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 27h, exp_samples: []}

  - name: the next hop is down from minute 20 to minute 50
    interval: 1m
    input_series:
      - {series: 'postsift_messages_total{instance="a",frontend="smtp",action="accept"}', values: 0+5x20 100x29 100+5x30}
      - {series: 'postsift_errors_total{instance="a",frontend="smtp",kind="relay"}', values: 0x20 1+1x29 30x30}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 32m, exp_samples: [{labels: '{alertname="PostsiftNextHopDown"}', value: 1}]}
      - {expr: *firing, eval_time: 56m, exp_samples: []}

  - name: one scan fails at minute 11
    interval: 1m
    input_series:
      - {series: 'postsift_errors_total{instance="a",frontend="milter",kind="scan"}', values: 0x10 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 30m, exp_samples: []}
    alert_rule_test:
      - alertname: PostsiftScansFailing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: postsift on a failed to scan mail.
              action: Look for reason=error and kind=internal in its log, and report the bug.

  - name: after a day at 20%, spam is 80%, most of it held; the quiet site's jump is too few messages
    interval: 1m
    input_series:
      - {series: 'postsift_messages_total{job="busy",action="accept"}', values: 0+8x1500 12002+2x120}
      - {series: 'postsift_messages_total{job="busy",action="tag"}', values: 0+2x1500 3002+2x120}
      - {series: 'postsift_messages_total{job="busy",action="hold"}', values: 0x1500 6+6x120}
      - {series: 'postsift_messages_total{job="quiet",action="accept"}', values: 0+1x1500 1500x120}
      - {series: 'postsift_messages_total{job="quiet",action="tag"}', values: 0x1500 1+1x120}
    promql_expr_test:
      - {expr: *firing, eval_time: 25h, exp_samples: []}
      - {expr: *firing, eval_time: 26h, exp_samples: [{labels: '{alertname="PostsiftSpamShareJumped"}', value: 1}]}

  - name: the resolver is down from minute 60 to minute 120; a burst and a quiet host's few failures pass
    interval: 1m
    input_series:
      - {series: 'postsift_messages_total{instance="a",action="accept"}', values: 0+10x180}
      - {series: 'postsift_errors_total{instance="a",frontend="none",kind="dns"}', values: 0x10 100x49 130+30x59 1900x60}
      - {series: 'postsift_messages_total{instance="quiet",action="accept"}', values: 0x10 1x170}
      - {series: 'postsift_errors_total{instance="quiet",frontend="none",kind="dns"}', values: 0x10 6x170}
    promql_expr_test:
      - {expr: *firing, eval_time: 35m, exp_samples: []}
      - {expr: *firing, eval_time: 77m, exp_samples: [{labels: '{alertname="PostsiftDnsFailing"}', value: 1}]}
      - {expr: *firing, eval_time: 150m, exp_samples: []}

  - name: one message is deferred for its login's limit at minute 11, which is told at once
    interval: 1m
    input_series:
      - {series: 'postsift_errors_total{instance="a",frontend="milter",kind="rate"}', values: 0x10 1x80}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="PostsiftLoginOverLimit"}', value: 1}]}
      - {expr: *firing, eval_time: 75m, exp_samples: []}

  - name: PostgreSQL is down from minute 10 to minute 40, and mail to be held arrives from minute 20
    interval: 1m
    input_series:
      - {series: 'postsift_errors_total{instance="a",frontend="none",kind="state"}', values: 0x10 60+60x29 1800x30}
      - {series: 'postsift_errors_total{instance="a",frontend="milter",kind="quarantine"}', values: 0x20 1+1x19 20x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="PostsiftStateFailing"}', value: 1}]}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="PostsiftStateFailing"}', value: 1}
          - {labels: '{alertname="PostsiftQuarantineFailing"}', value: 1}
      - {expr: *firing, eval_time: 56m, exp_samples: []}

  - name: everything else goes wrong at minute 11
    interval: 1m
    input_series:
      - {series: 'up{job="postsift",instance="a"}', values: 1x10 0x10}
      - {series: 'postsift_errors_total{instance="b",frontend="smtp",kind="spool"}', values: 0x10 1x10}
      - {series: 'postsift_errors_total{instance="b",frontend="smtp",kind="descriptors"}', values: 0x10 1x10}
      - {series: 'postsift_errors_total{instance="b",frontend="none",kind="state"}', values: 0x10 1x10}
      - {series: 'postsift_log_lines_dropped_total{instance="b"}', values: 0x10 1x10}
      - {series: 'postsift_reloads_total{instance="b",result="refused"}', values: 0x10 1x10}
      - {series: 'postsift_worker_restarts_total{instance="b"}', values: 0x10 1+1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="PostsiftDown"}', value: 1}
          - {labels: '{alertname="PostsiftSpoolFull"}', value: 1}
          - {labels: '{alertname="PostsiftOutOfDescriptors"}', value: 1}
          - {labels: '{alertname="PostsiftStateFailing"}', value: 1}
          - {labels: '{alertname="PostsiftLogLinesDropped"}', value: 1}
          - {labels: '{alertname="PostsiftReloadRefused"}', value: 1}
          - {labels: '{alertname="PostsiftWorkersDying"}', value: 1}
