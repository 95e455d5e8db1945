groups:
  - name: dkde-data
    rules:
      # Every node repeats the cluster's figures. One that is stale or cut off does not speak for
      # the fleet, nor does one that lacks history which another holds.
      - record: instance:dkde_nodes:trusted
        expr: |
          dkde_nodes > on (job) group_left max by (job) (dkde_nodes) / 2
          and on (job, instance) dkde_estimate_age_seconds <= 3 * dkde_round_period_seconds
          unless on (job, instance)
            dkde_history_behind > on (job) group_left min by (job) (dkde_history_behind)

      - record: job:dkde_quantile:max
        expr: |
          max by (job, stream, column, label, quantile) (
            dkde_quantile{scope="cluster"} and on (job, instance) instance:dkde_nodes:trusted
          )

      - record: job:dkde_share_above:max
        expr: |
          max by (job, stream, column, label, threshold, window) (
            dkde_share_above{scope="cluster"} and on (job, instance) instance:dkde_nodes:trusted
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

      # The nodes compare themselves, so one scraped node names any other, even one that has died.
      - alert: DkdeOddNode
        expr: |
          max by (job, stream, name) (
            dkde_odd_node and on (job, instance) instance:dkde_nodes:trusted
          )
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.name }} is unlike the other nodes in {{ $labels.stream }};
            `dkde odd-nodes` says how.

      # The objective: 99% of all calls take 500 or less. Set the stream, the threshold and the
      # budget. The nodes need --metrics-thresholds 500 --metrics-windows 300,1800,3600,21600.
      - record: job:dkde_burn_rate:ratio
        expr: |
          job:dkde_share_above:max{stream="http.latency", label="", threshold="500", window!=""}
          / 0.01

      # A budget of 30 days loses 2% in an hour at 14.4 times the allowed rate, and 5% in six
      # hours at 6 times. The short window ends the alert soon after the fault has ended.
      - alert: DkdeBudgetBurning
        expr: |
          max without (window) (
            (
              job:dkde_burn_rate:ratio{window="3600"} > 14.4
              and ignoring (window) job:dkde_burn_rate:ratio{window="300"} > 14.4
              or
              job:dkde_burn_rate:ratio{window="21600"} > 6
              and ignoring (window) job:dkde_burn_rate:ratio{window="1800"} > 6
            )
            and on (job, stream, label, window) dkde_count{scope="history"} >= 100
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.stream }}{{ with $labels.label }} {{ . }}{{ end }} is above
            {{ $labels.threshold }} {{ printf "%.1f" $value }} times as often as its objective allows.

      # Otherwise an objective whose nodes lack a window would just never alert.
      - alert: DkdeObjectiveUnwatched
        expr: |
          max by (job, stream) (job:dkde_burn_rate:ratio)
          unless on (job, stream)
          count by (job, stream) (
            max by (job, stream, window) (dkde_count{window=~"300|1800|3600|21600"})
          ) == 4
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.stream }} lacks a window that DkdeBudgetBurning needs; check
            --metrics-windows, and that the stream keeps six hours of history.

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

      - alert: DkdeAnswersIncomplete
        expr: count by (job, instance) (dkde_stream_caveats > 0)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            The figures of {{ $value }} stream(s) on {{ $labels.instance }} may lack rows; a query's
            warnings say why.

      - alert: DkdeGatewaySilent
        expr: min by (job, name, id) (dkde_gateway_silent_seconds)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The gateway {{ $labels.name }} has not called for {{ $value | humanizeDuration }}."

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
