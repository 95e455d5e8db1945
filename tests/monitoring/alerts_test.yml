# promtool test rules tests/monitoring/alerts_test.yml
rule_files:
  - ../../deploy/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - name: a slow endpoint alerts once, however many nodes repeat it; a rare or quick one does not
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="dkde", instance="a"}'
        values: 3x20
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="a"}'
        values: 2x20
      - series: 'dkde_round_period_seconds{job="dkde", instance="a"}'
        values: 5x20
      - series: 'dkde_nodes{job="dkde", instance="b"}'
        values: 3x20
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="b"}'
        values: 2x20
      - series: 'dkde_round_period_seconds{job="dkde", instance="b"}'
        values: 5x20
      - series: 'dkde_quantile{job="dkde", instance="a", stream="http.latency", column="value", label="/pay", scope="cluster", quantile="0.99"}'
        values: 300x4 800x15
      - series: 'dkde_quantile{job="dkde", instance="b", stream="http.latency", column="value", label="/pay", scope="cluster", quantile="0.99"}'
        values: 300x4 790x15
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="/pay", scope="cluster"}'
        values: 5000x20
      - series: 'dkde_quantile{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", quantile="0.99"}'
        values: 600x20
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="cluster"}'
        values: 9000x20
      - series: 'dkde_quantile{job="dkde", instance="a", stream="http.latency", column="value", label="/rare", scope="cluster", quantile="0.99"}'
        values: 900x20
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="/rare", scope="cluster"}'
        values: 20x20
      - series: 'dkde_quantile{job="dkde", instance="a", stream="http.latency", column="value", label="/home", scope="cluster", quantile="0.99"}'
        values: 90x20
      - series: 'dkde_quantile{job="dkde", instance="a", stream="http.latency", column="value", label="/home", scope="local", quantile="0.99"}'
        values: 900x20
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="/home", scope="cluster"}'
        values: 4000x20
    alert_rule_test:
      - eval_time: 6m
        alertname: DkdeFleetP99High
        exp_alerts: []
      - eval_time: 8m
        alertname: DkdeFleetP99High
        exp_alerts:
          - exp_labels: {job: dkde, severity: critical, stream: http.latency, column: value, label: /pay, quantile: "0.99"}
            exp_annotations: {summary: "The fleet's p99 of /pay is 800 ms."}

  - name: a stale or cut-off node is named, and does not speak for the fleet
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="dkde", instance="a"}'
        values: 3x20
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="a"}'
        values: 2x20
      - series: 'dkde_round_period_seconds{job="dkde", instance="a"}'
        values: 5x20
      - series: 'dkde_nodes{job="dkde", instance="stale"}'
        values: 3x20
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="stale"}'
        values: 60x20
      - series: 'dkde_round_period_seconds{job="dkde", instance="stale"}'
        values: 5x20
      - series: 'dkde_nodes{job="dkde", instance="alone"}'
        values: 1x20
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="alone"}'
        values: 2x20
      - series: 'dkde_round_period_seconds{job="dkde", instance="alone"}'
        values: 5x20
      - series: 'dkde_nodes{job="dkde", instance="new"}'
        values: 0x20
      - series: 'dkde_quantile{job="dkde", instance="a", stream="http.latency", column="value", label="/pay", scope="cluster", quantile="0.99"}'
        values: 300x20
      - series: 'dkde_quantile{job="dkde", instance="stale", stream="http.latency", column="value", label="/pay", scope="cluster", quantile="0.99"}'
        values: 900x20
      - series: 'dkde_quantile{job="dkde", instance="alone", stream="http.latency", column="value", label="/pay", scope="cluster", quantile="0.99"}'
        values: 900x20
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="/pay", scope="cluster"}'
        values: 5000x20
    alert_rule_test:
      - eval_time: 10m
        alertname: DkdeFleetP99High
        exp_alerts: []
      - eval_time: 10m
        alertname: DkdeEstimateStale
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, instance: stale}
            exp_annotations: {summary: "stale has no recent estimate of the cluster."}
          - exp_labels: {job: dkde, severity: warning, instance: new}
            exp_annotations: {summary: "new has no recent estimate of the cluster."}
      - eval_time: 10m
        alertname: DkdeNodeCutOff
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, instance: alone}
            exp_annotations: {summary: "alone answers for only 1 of the nodes."}

  - name: only the odd node alerts, although it pulls the fleet away from the others
    interval: 1m
    input_series:
      - series: 'dkde_drift{job="dkde", instance="a", stream="http.latency", column="value", label="/pay"}'
        values: 0.3x20
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="/pay", scope="local"}'
        values: 1000x20
      - series: 'dkde_drift{job="dkde", instance="b", stream="http.latency", column="value", label="/pay"}'
        values: 0.31x20
      - series: 'dkde_count{job="dkde", instance="b", stream="http.latency", label="/pay", scope="local"}'
        values: 1000x20
      - series: 'dkde_drift{job="dkde", instance="c", stream="http.latency", column="value", label="/pay"}'
        values: 0.6x20
      - series: 'dkde_count{job="dkde", instance="c", stream="http.latency", label="/pay", scope="local"}'
        values: 1000x20
      - series: 'dkde_drift{job="dkde", instance="a", stream="http.latency", column="value", label=""}'
        values: 0.1x20
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="local"}'
        values: 1000x20
      - series: 'dkde_drift{job="dkde", instance="b", stream="http.latency", column="value", label=""}'
        values: 0.1x20
      - series: 'dkde_count{job="dkde", instance="b", stream="http.latency", label="", scope="local"}'
        values: 1000x20
      - series: 'dkde_drift{job="dkde", instance="c", stream="http.latency", column="value", label=""}'
        values: 0.4x20
      - series: 'dkde_count{job="dkde", instance="c", stream="http.latency", label="", scope="local"}'
        values: 1000x20
    alert_rule_test:
      - eval_time: 4m
        alertname: DkdeNodeUnlikeFleet
        exp_alerts: []
      - eval_time: 6m
        alertname: DkdeNodeUnlikeFleet
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, instance: c, stream: http.latency, column: value, label: /pay}
            exp_annotations: {summary: "c is unlike the fleet in http.latency /pay (distance 0.60)."}

  - name: a stream without labels is compared whole, and a node with few rows is let be
    interval: 1m
    input_series:
      - series: 'dkde_drift{job="dkde", instance="a", stream="heat", column="value", label=""}'
        values: 0.02x20
      - series: 'dkde_count{job="dkde", instance="a", stream="heat", label="", scope="local"}'
        values: 1000x20
      - series: 'dkde_drift{job="dkde", instance="b", stream="heat", column="value", label=""}'
        values: 0.02x20
      - series: 'dkde_count{job="dkde", instance="b", stream="heat", label="", scope="local"}'
        values: 1000x20
      - series: 'dkde_drift{job="dkde", instance="c", stream="heat", column="value", label=""}'
        values: 0.1x20
      - series: 'dkde_count{job="dkde", instance="c", stream="heat", label="", scope="local"}'
        values: 1000x20
      - series: 'dkde_drift{job="dkde", instance="few", stream="heat", column="value", label=""}'
        values: 0.5x20
      - series: 'dkde_count{job="dkde", instance="few", stream="heat", label="", scope="local"}'
        values: 20x20
      - series: 'dkde_drift{job="dkde", instance="odd", stream="heat", column="value", label=""}'
        values: 0.4x20
      - series: 'dkde_count{job="dkde", instance="odd", stream="heat", label="", scope="local"}'
        values: 1000x20
    alert_rule_test:
      - eval_time: 6m
        alertname: DkdeNodeUnlikeFleet
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, instance: odd, stream: heat, column: value}
            exp_annotations: {summary: "odd is unlike the fleet in heat (distance 0.40)."}

  - name: a warning alerts if it lasts
    interval: 1m
    input_series:
      - series: 'dkde_warnings{job="dkde", instance="a"}'
        values: 1x20
      - series: 'dkde_warnings{job="dkde", instance="b"}'
        values: 0 1 1 0x17
    alert_rule_test:
      - eval_time: 6m
        alertname: DkdeNodeWarns
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, instance: a}
            exp_annotations: {summary: "a has warnings; `dkde status` lists them."}

  - name: lost samples alert, but not a rare bad row or StatsD's counters
    interval: 1m
    input_series:
      - series: 'dkde_accepted_rows_total{job="dkde", instance="a"}'
        values: 0+1000x20
      - series: 'dkde_rejected_rows_total{job="dkde", instance="a", reason="missing"}'
        values: 0x20
      - series: 'dkde_statsd_lines_total{job="dkde", instance="a", outcome="malformed"}'
        values: 0+50x20
      - series: 'dkde_accepted_rows_total{job="dkde", instance="b"}'
        values: 0+1000x20
      - series: 'dkde_rejected_rows_total{job="dkde", instance="b", reason="missing"}'
        values: 0+1x20
      - series: 'dkde_statsd_lines_total{job="dkde", instance="b", outcome="ignored"}'
        values: 0+900x20
    alert_rule_test:
      - eval_time: 15m
        alertname: DkdeSamplesLost
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, instance: a}
            exp_annotations: {summary: "a turns away over 1% as many samples as it takes."}
