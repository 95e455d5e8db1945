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

  - name: a dead node is named, whatever its job is called, and another program's target is not
    interval: 1m
    input_series:
      - series: 'up{job="dkde", instance="never"}'
        values: 0x20
      - series: 'up{job="pods", instance="a"}'
        values: 1x9 0x10
      - series: 'dkde_nodes{job="pods", instance="a"}'
        values: 3x9 stale
      - series: 'up{job="pods", instance="brief"}'
        values: 1x9 0 1x9
      - series: 'dkde_nodes{job="pods", instance="brief"}'
        values: 3x9 stale 3x9
      - series: 'up{job="pods", instance="other"}'
        values: 1x9 0x10
    alert_rule_test:
      - eval_time: 11m
        alertname: DkdeNodeDown
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, instance: never}
            exp_annotations: {summary: "never cannot be scraped."}
      - eval_time: 20m
        alertname: DkdeNodeDown
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, instance: never}
            exp_annotations: {summary: "never cannot be scraped."}
          - exp_labels: {job: pods, severity: warning, instance: a}
            exp_annotations: {summary: "a cannot be scraped."}

  - name: a node is missed when its target vanishes, and when it never was a target
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="large", instance="a"}'
        values: 100x9 99x10
      - series: 'dkde_nodes{job="large", instance="b"}'
        values: 100x9 stale
      - series: 'dkde_nodes{job="one-scraped", instance="a"}'
        values: 3x9 2x10
    alert_rule_test:
      - eval_time: 14m
        alertname: DkdeNodesMissing
        exp_alerts: []
      - eval_time: 16m
        alertname: DkdeNodesMissing
        exp_alerts:
          - exp_labels: {job: large, severity: warning}
            exp_annotations: {summary: "large has fewer nodes than it had within the last day."}
          - exp_labels: {job: one-scraped, severity: warning}
            exp_annotations: {summary: "one-scraped has fewer nodes than it had within the last day."}
      - eval_time: 16m
        alertname: DkdeClusterDown
        exp_alerts: []

  - name: new addresses, growth and an unsteady count miss no node
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="moved", instance="a"}'
        values: 2x30
      - series: 'dkde_nodes{job="moved", instance="old"}'
        values: 2x9 stale
      - series: 'dkde_nodes{job="moved", instance="new"}'
        values: _x8 2x22
      - series: 'dkde_nodes{job="grown", instance="a"}'
        values: 3x9 5x20
      - series: 'dkde_nodes{job="large", instance="a"}'
        values: 200x9 230 201x5 199x14
    alert_rule_test:
      - eval_time: 18m
        alertname: DkdeNodesMissing
        exp_alerts: []
      - eval_time: 30m
        alertname: DkdeNodesMissing
        exp_alerts: []

  - name: a cluster whose targets all vanish is named, beside one that lives
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="gone", instance="a"}'
        values: 2x9 stale
      - series: 'dkde_nodes{job="gone", instance="b"}'
        values: 2x9 stale
      - series: 'dkde_nodes{job="dkde", instance="a"}'
        values: 1x200
    alert_rule_test:
      - eval_time: 11m
        alertname: DkdeClusterDown
        exp_alerts: []
      - eval_time: 3h
        alertname: DkdeClusterDown
        exp_alerts:
          - exp_labels: {job: gone, severity: critical}
            exp_annotations: {summary: "No node of gone can be scraped."}

  - name: no node at all is an alert, even if none was ever seen
    interval: 1m
    input_series:
      - series: 'up{job="prometheus", instance="itself"}'
        values: 1x20
    alert_rule_test:
      - eval_time: 5m
        alertname: DkdeClusterDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No node can be scraped."}

  - name: a fast burn alerts once its long window shows it, and ends with its short window
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="dkde", instance="a"}'
        values: 3x30
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="a"}'
        values: 2x30
      - series: 'dkde_round_period_seconds{job="dkde", instance="a"}'
        values: 5x30
      - series: 'dkde_history_behind{job="dkde", instance="a"}'
        values: 0x30
      - series: 'dkde_share_above{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", threshold="500", window="300"}'
        values: 0.5x19 0x10
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="history", window="300"}'
        values: 5000x30
      - series: 'dkde_share_above{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", threshold="500", window="1800"}'
        values: 0.05x30
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="history", window="1800"}'
        values: 5000x30
      - series: 'dkde_share_above{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", threshold="500", window="3600"}'
        values: 0.1x9 0.2x20
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="history", window="3600"}'
        values: 5000x30
      - series: 'dkde_share_above{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", threshold="500", window="21600"}'
        values: 0.03x30
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="history", window="21600"}'
        values: 5000x30
    alert_rule_test:
      - eval_time: 9m
        alertname: DkdeBudgetBurning
        exp_alerts: []
      - eval_time: 13m
        alertname: DkdeBudgetBurning
        exp_alerts:
          - exp_labels: {job: dkde, severity: critical, stream: http.latency, column: value, threshold: "500"}
            exp_annotations: {summary: "http.latency is above 500 20.0 times as often as its objective allows."}
      - eval_time: 21m
        alertname: DkdeBudgetBurning
        exp_alerts: []
      - eval_time: 20m
        alertname: DkdeObjectiveUnwatched
        exp_alerts: []

  - name: a slow burn alerts, and stays one alert when it turns fast
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="dkde", instance="a"}'
        values: 3x30
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="a"}'
        values: 2x30
      - series: 'dkde_round_period_seconds{job="dkde", instance="a"}'
        values: 5x30
      - series: 'dkde_history_behind{job="dkde", instance="a"}'
        values: 0x30
      - series: 'dkde_share_above{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", threshold="500", window="300"}'
        values: 0.08x9 0.5x20
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="history", window="300"}'
        values: 5000x30
      - series: 'dkde_share_above{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", threshold="500", window="1800"}'
        values: 0.08x30
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="history", window="1800"}'
        values: 5000x30
      - series: 'dkde_share_above{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", threshold="500", window="3600"}'
        values: 0.08x9 0.3x20
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="history", window="3600"}'
        values: 5000x30
      - series: 'dkde_share_above{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", threshold="500", window="21600"}'
        values: 0.07x30
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="history", window="21600"}'
        values: 5000x30
    alert_rule_test:
      - eval_time: 5m
        alertname: DkdeBudgetBurning
        exp_alerts:
          - exp_labels: {job: dkde, severity: critical, stream: http.latency, column: value, threshold: "500"}
            exp_annotations: {summary: "http.latency is above 500 7.0 times as often as its objective allows."}
      - eval_time: 10m
        alertname: DkdeBudgetBurning
        exp_alerts:
          - exp_labels: {job: dkde, severity: critical, stream: http.latency, column: value, threshold: "500"}
            exp_annotations: {summary: "http.latency is above 500 30.0 times as often as its objective allows."}

  - name: a few slow calls burn no budget
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="dkde", instance="a"}'
        values: 3x30
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="a"}'
        values: 2x30
      - series: 'dkde_round_period_seconds{job="dkde", instance="a"}'
        values: 5x30
      - series: 'dkde_history_behind{job="dkde", instance="a"}'
        values: 0x30
      - series: 'dkde_share_above{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", threshold="500", window="300"}'
        values: 0.5x30
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="history", window="300"}'
        values: 20x30
      - series: 'dkde_share_above{job="dkde", instance="a", stream="http.latency", column="value", label="", scope="cluster", threshold="500", window="3600"}'
        values: 0.5x30
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="", scope="history", window="3600"}'
        values: 20x30
    alert_rule_test:
      - eval_time: 15m
        alertname: DkdeBudgetBurning
        exp_alerts: []
      - eval_time: 15m
        alertname: DkdeObjectiveUnwatched
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, stream: http.latency}
            exp_annotations: {summary: "http.latency lacks a window that DkdeBudgetBurning needs; check --metrics-windows, and that the stream keeps six hours of history."}

  - name: a slow hour in the past is no slow endpoint now
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="dkde", instance="a"}'
        values: 3x30
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="a"}'
        values: 2x30
      - series: 'dkde_round_period_seconds{job="dkde", instance="a"}'
        values: 5x30
      - series: 'dkde_history_behind{job="dkde", instance="a"}'
        values: 0x30
      - series: 'dkde_quantile{job="dkde", instance="a", stream="http.latency", column="value", label="/pay", scope="cluster", quantile="0.99"}'
        values: 300x30
      - series: 'dkde_quantile{job="dkde", instance="a", stream="http.latency", column="value", label="/pay", scope="history", quantile="0.99", window="3600"}'
        values: 900x30
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="/pay", scope="cluster"}'
        values: 5000x30
    alert_rule_test:
      - eval_time: 10m
        alertname: DkdeFleetP99High
        exp_alerts: []

  - name: a node that is behind is named, and does not speak for the fleet
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="dkde", instance="a"}'
        values: 3x30
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="a"}'
        values: 2x30
      - series: 'dkde_round_period_seconds{job="dkde", instance="a"}'
        values: 5x30
      - series: 'dkde_history_behind{job="dkde", instance="a"}'
        values: 0x30
      - series: 'dkde_nodes{job="dkde", instance="new"}'
        values: 3x30
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="new"}'
        values: 2x30
      - series: 'dkde_round_period_seconds{job="dkde", instance="new"}'
        values: 5x30
      - series: 'dkde_history_behind{job="dkde", instance="new"}'
        values: 1x30
      - series: 'dkde_quantile{job="dkde", instance="a", stream="http.latency", column="value", label="/pay", scope="cluster", quantile="0.99"}'
        values: 300x30
      - series: 'dkde_quantile{job="dkde", instance="new", stream="http.latency", column="value", label="/pay", scope="cluster", quantile="0.99"}'
        values: 900x30
      - series: 'dkde_count{job="dkde", instance="a", stream="http.latency", label="/pay", scope="cluster"}'
        values: 5000x30
      - series: 'dkde_stream_caveats{job="dkde", instance="a", stream="http.latency"}'
        values: 0x30
      - series: 'dkde_stream_caveats{job="dkde", instance="new", stream="http.latency"}'
        values: 1x30
    alert_rule_test:
      - eval_time: 10m
        alertname: DkdeFleetP99High
        exp_alerts: []
      - eval_time: 10m
        alertname: DkdeAnswersIncomplete
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, instance: new}
            exp_annotations: {summary: "The figures of 1 stream(s) on new may lack rows; a query's warnings say why."}

  - name: an odd node alerts once, whoever names it and whichever finding is its oddest
    interval: 1m
    input_series:
      - series: 'dkde_nodes{job="dkde", instance="a"}'
        values: 3x30
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="a"}'
        values: 2x30
      - series: 'dkde_round_period_seconds{job="dkde", instance="a"}'
        values: 5x30
      - series: 'dkde_history_behind{job="dkde", instance="a"}'
        values: 0x30
      - series: 'dkde_nodes{job="dkde", instance="b"}'
        values: 3x30
      - series: 'dkde_estimate_age_seconds{job="dkde", instance="b"}'
        values: 2x30
      - series: 'dkde_round_period_seconds{job="dkde", instance="b"}'
        values: 5x30
      - series: 'dkde_history_behind{job="dkde", instance="b"}'
        values: 0x30
      - series: 'dkde_odd_node{job="dkde", instance="a", stream="http.latency", name="web-3", id="1f", column="value", route="/pay"}'
        values: 1 1 stale
      - series: 'dkde_odd_node{job="dkde", instance="a", stream="http.latency", name="web-3", id="1f", column="value", version="2"}'
        values: _ _ 1x5 stale
      - series: 'dkde_odd_node{job="dkde", instance="b", stream="http.latency", name="web-3", id="1f", column="value", version="2"}'
        values: _ _ 1x5 stale
    alert_rule_test:
      - eval_time: 1m
        alertname: DkdeOddNode
        exp_alerts: []
      - eval_time: 3m
        alertname: DkdeOddNode
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, stream: http.latency, name: web-3}
            exp_annotations: {summary: "web-3 is unlike the other nodes in http.latency; `dkde odd-nodes` says how."}
      - eval_time: 9m
        alertname: DkdeOddNode
        exp_alerts: []

  - name: a silent gateway alerts once, until it calls again
    interval: 1m
    input_series:
      - series: 'dkde_gateway_silent_seconds{job="dkde", instance="a", name="pump-7", id="1f"}'
        values: 1800+60x7 stale
      - series: 'dkde_gateway_silent_seconds{job="dkde", instance="b", name="pump-7", id="1f"}'
        values: 1801+60x7 stale
    alert_rule_test:
      - eval_time: 6m
        alertname: DkdeGatewaySilent
        exp_alerts:
          - exp_labels: {job: dkde, severity: warning, name: pump-7, id: 1f}
            exp_annotations: {summary: "The gateway pump-7 has not called for 36m 0s."}
      - eval_time: 9m
        alertname: DkdeGatewaySilent
        exp_alerts: []
