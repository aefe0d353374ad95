# Prometheus alert rules for one installation of quotamark serve. Every replica exports the gauges, hence max by.
groups:
  - name: quotamark-health
    rules:
      - alert: QuotamarkDown
        expr: absent(quotamark_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica can be scraped. If none runs, the autoscaler can neither add nor remove nodes.
      - alert: QuotamarkNoLeader
        expr: max(quotamark_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica holds the Lease, so the autoscaler reaches none.
      # These two ask only the leader, so that a healthy standby does not hide its failure.
      - alert: QuotamarkUpstreamDown
        expr: max by (source) (quotamark_source_up{source="upstream"} and on (instance) quotamark_leader == 1) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The upstream provider cannot be read, and the autoscaler gets its errors.
      - alert: QuotamarkSourceDown
        expr: max by (source) (quotamark_source_up{source!="upstream"} and on (instance) quotamark_leader == 1) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The source {{ $labels.source }} cannot be read, so scale-ups are either refused or not checked.
      - alert: QuotamarkScaleUpsFailing
        expr: sum by (group, reason) (increase(quotamark_refusals_total{reason=~"error|unreadable|notLeader"}[30m])) > 2
        labels: {severity: warning}
        annotations:
          summary: Scale-ups of {{ $labels.group }} keep failing with the reason {{ $labels.reason }}.
      # A hold lasts at most 3 minutes, so this takes several in a row.
      - alert: QuotamarkNodesHeld
        expr: max by (group) (quotamark_group_held_nodes) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The group {{ $labels.group }} is charged for nodes that the upstream provider does not show.
      - alert: QuotamarkCallsSlow
        expr: histogram_quantile(0.99, sum by (method, le) (rate(quotamark_call_duration_seconds_bucket[10m]))) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of {{ $labels.method }} calls take 2 s or more. The autoscaler's default deadline is 5 s.
  - name: quotamark-limits
    rules:
      - alert: QuotamarkBudgetExceeded
        expr: max by (budget, resource) (quotamark_budget_used) > max by (budget, resource) (quotamark_budget_limit)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The nodes of the budget {{ $labels.budget }} are over its limit on {{ $labels.resource }}.
      - alert: QuotamarkBudgetNearlyFull
        expr: |
          max by (budget, resource) (quotamark_budget_used) / max by (budget, resource) (quotamark_budget_limit)
            >= 0.9 <= 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The budget {{ $labels.budget }} has at most 10% of its {{ $labels.resource }} left.
      # increase() misses the first count of a group that was found at run time, so a new series also counts.
      - alert: QuotamarkWouldWithholdNodes
        expr: |
          max by (group, reason) (
            increase(quotamark_withheld_nodes_total[1h]) > 0
              or (quotamark_withheld_nodes_total > 0
                unless last_over_time(quotamark_withheld_nodes_total[1h] offset 1h))
          ) and on () max(quotamark_observing) == 1
        labels: {severity: info}
        annotations:
          summary: In enforce mode, {{ $labels.group }} would have got fewer nodes, for the reason {{ $labels.reason }}.
