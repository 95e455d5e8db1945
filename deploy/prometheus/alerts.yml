groups:
  - name: dkde-data
    rules:
      # Every node repeats the cluster's figures. Those of a stale or cut-off node are left out.
      - record: job:dkde_quantile:max
        expr: |
          max by (job, stream, column, label, quantile) (
            dkde_quantile{scope="cluster"}
            and on (job, instance) dkde_estimate_age_seconds <= 3 * dkde_round_period_seconds
            and on (job, instance) dkde_nodes > on (job) group_left max by (job) (dkde_nodes) / 2
          )

      # Set the stream and the threshold, which is in the stream's own unit.
      - alert: DkdeFleetP99High
        expr: |
          job:dkde_quantile:max{stream="http.latency", label!="", quantile="0.99"} > 500
          and on (job, stream, label)
          max by (job, stream, label) (dkde_count{scope="cluster"}) >= 100
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The fleet's p99 of {{ $labels.label }} is {{ printf "%.0f" $value }} ms.

      # Label by label where there are labels, so that another mix of endpoints is no alarm.
      # By chance alone, 200 rows lie 0.2 from their source less than once in a million times.
      - alert: DkdeNodeUnlikeFleet
        expr: |
          (dkde_drift{label!=""} or on (job, instance, stream, column) dkde_drift) > 0.2
          > on (job, stream, column, label) group_left
            1.5 * quantile by (job, stream, column, label) (0.5, dkde_drift)
          and on (job, instance, stream, label) dkde_count{scope="local"} >= 200
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.instance }} is unlike the fleet in {{ $labels.stream }}
            {{- with $labels.label }} {{ . }}{{ end }} (distance {{ printf "%.2f" $value }}).

  - name: dkde-presence
    rules:
      # A target is a node if it was one in the last day, or if its job's name says so.
      - alert: DkdeNodeDown
        expr: |
          up == 0 and on (job, instance) (up{job=~"dkde.*"} or last_over_time(dkde_nodes[1d]))
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."

      # Service discovery drops a dead node's target, and a node need not be scraped at all. So
      # nodes are counted, by Prometheus and by themselves, and not followed by their addresses.
      - record: job:dkde_nodes:count
        expr: count by (job) (dkde_nodes)
      - record: job:dkde_nodes:max
        expr: max by (job) (dkde_nodes)

      # A size counts once it has lasted 5 minutes. A large cluster's own count is an estimate.
      - alert: DkdeNodesMissing
        expr: |
          job:dkde_nodes:count < max_over_time(min_over_time(job:dkde_nodes:count[5m])[1d:1m])
          or job:dkde_nodes:max < 0.98 * max_over_time(min_over_time(job:dkde_nodes:max[5m])[1d:1m])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} has fewer nodes than it had within the last day."

      - alert: DkdeClusterDown
        expr: |
          (max_over_time(job:dkde_nodes:count[1d]) unless on (job) dkde_nodes)
          or on () absent(dkde_nodes)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No node{{ with $labels.job }} of {{ . }}{{ end }} can be scraped.

  - name: dkde-health
    rules:
      - alert: DkdeEstimateStale
        expr: dkde_estimate_age_seconds > 3 * dkde_round_period_seconds or dkde_nodes == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has no recent estimate of the cluster."

      - alert: DkdeNodeCutOff
        expr: 0 < dkde_nodes <= on (job) group_left max by (job) (dkde_nodes) / 2
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} answers for only {{ $value }} of the nodes."

      - alert: DkdeNodeWarns
        expr: dkde_warnings > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has warnings; `dkde status` lists them."

      - alert: DkdeSamplesLost
        expr: |
          sum by (job, instance) (
            rate(dkde_rejected_rows_total[5m])
            or rate(dkde_statsd_lines_total{outcome=~"malformed|dropped"}[5m])
          ) > 0.01 * sum by (job, instance) (rate(dkde_accepted_rows_total[5m]))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} turns away over 1% as many samples as it takes."
