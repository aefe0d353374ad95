# Run with: promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: the only replica vanishes
    interval: 1m
    input_series:
      - {series: 'quotamark_leader{instance="a"}', values: 1x10 stale}
    alert_rule_test:
      - {eval_time: 10m, alertname: QuotamarkDown, exp_alerts: []}
      - {eval_time: 14m, alertname: QuotamarkDown, exp_alerts: []}
      - eval_time: 17m
        alertname: QuotamarkDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica can be scraped. If none runs, the autoscaler can neither add nor remove nodes.
  - name: a standby takes over, and later loses the Lease
    interval: 1m
    input_series:
      - {series: 'quotamark_leader{instance="a"}', values: 1x4 0x35}
      - {series: 'quotamark_leader{instance="b"}', values: 0x5 1x14 0x19}
    alert_rule_test:
      - {eval_time: 15m, alertname: QuotamarkNoLeader, exp_alerts: []}
      - {eval_time: 23m, alertname: QuotamarkNoLeader, exp_alerts: []}
      - eval_time: 27m
        alertname: QuotamarkNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica holds the Lease, so the autoscaler reaches none.
  - name: the upstream fails for the standby, and then for the leader
    interval: 1m
    input_series:
      - {series: 'quotamark_leader{instance="a"}', values: 1x40}
      - {series: 'quotamark_leader{instance="b"}', values: 0x40}
      - {series: 'quotamark_source_up{instance="a",source="upstream"}', values: 1x10 0x29}
      - {series: 'quotamark_source_up{instance="b",source="upstream"}', values: 0x10 1x29}
      - {series: 'quotamark_source_up{instance="a",source="kueue"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 10m, alertname: QuotamarkUpstreamDown, exp_alerts: []}
      - {eval_time: 14m, alertname: QuotamarkUpstreamDown, exp_alerts: []}
      - eval_time: 17m
        alertname: QuotamarkUpstreamDown
        exp_alerts:
          - exp_labels: {severity: critical, source: upstream}
            exp_annotations:
              summary: The upstream provider cannot be read, and the autoscaler gets its errors.
  - name: a source fails for the standby, and then for the leader
    interval: 1m
    input_series:
      - {series: 'quotamark_leader{instance="a"}', values: 1x40}
      - {series: 'quotamark_leader{instance="b"}', values: 0x40}
      - {series: 'quotamark_source_up{instance="a",source="kueue"}', values: 1x10 0x29}
      - {series: 'quotamark_source_up{instance="b",source="kueue"}', values: 0x10 1x29}
      - {series: 'quotamark_source_up{instance="a",source="upstream"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 10m, alertname: QuotamarkSourceDown, exp_alerts: []}
      - {eval_time: 14m, alertname: QuotamarkSourceDown, exp_alerts: []}
      - eval_time: 17m
        alertname: QuotamarkSourceDown
        exp_alerts:
          - exp_labels: {severity: critical, source: kueue}
            exp_annotations:
              summary: The source kueue cannot be read, so scale-ups are either refused or not checked.
  - name: one failure and refusals at a limit are normal, but repeated failures are not
    interval: 1m
    input_series:
      - {series: 'quotamark_refusals_total{group="gpu",reason="error"}', values: 0x5 1x14 2 3 4x47}
      - {series: 'quotamark_refusals_total{group="gpu",reason="budget"}', values: 0+1x70}
    alert_rule_test:
      - {eval_time: 20m, alertname: QuotamarkScaleUpsFailing, exp_alerts: []}
      - eval_time: 25m
        alertname: QuotamarkScaleUpsFailing
        exp_alerts:
          - exp_labels: {severity: warning, group: gpu, reason: error}
            exp_annotations:
              summary: Scale-ups of gpu keep failing with the reason error.
      - {eval_time: 60m, alertname: QuotamarkScaleUpsFailing, exp_alerts: []}
  - name: one hold runs out, and later holds follow each other
    interval: 1m
    input_series:
      - {series: 'quotamark_group_held_nodes{instance="a",group="gpu"}', values: 2x3 0x10 2x20}
      - {series: 'quotamark_group_held_nodes{instance="b",group="gpu"}', values: 2x3 0x10 2x20}
    alert_rule_test:
      - {eval_time: 3m, alertname: QuotamarkNodesHeld, exp_alerts: []}
      - {eval_time: 12m, alertname: QuotamarkNodesHeld, exp_alerts: []}
      - eval_time: 26m
        alertname: QuotamarkNodesHeld
        exp_alerts:
          - exp_labels: {severity: warning, group: gpu}
            exp_annotations:
              summary: The group gpu is charged for nodes that the upstream provider does not show.
  - name: calls become slow
    interval: 1m
    input_series:
      - series: 'quotamark_call_duration_seconds_bucket{method="Refresh",code="OK",le="1.9683"}'
        values: 0+6x20 123+3x29
      - {series: 'quotamark_call_duration_seconds_bucket{method="Refresh",code="OK",le="5.9049"}', values: 0+6x50}
      - {series: 'quotamark_call_duration_seconds_bucket{method="Refresh",code="OK",le="+Inf"}', values: 0+6x50}
    alert_rule_test:
      - {eval_time: 20m, alertname: QuotamarkCallsSlow, exp_alerts: []}
      - {eval_time: 30m, alertname: QuotamarkCallsSlow, exp_alerts: []}
      - eval_time: 40m
        alertname: QuotamarkCallsSlow
        exp_alerts:
          - exp_labels: {severity: warning, method: Refresh}
            exp_annotations:
              summary: Over 1% of Refresh calls take 2 s or more. The autoscaler's default deadline is 5 s.
  - name: a budget fills up and is then passed
    interval: 1m
    input_series:
      - {series: 'quotamark_budget_used{instance="a",budget="spend",resource="nodes"}', values: 89x19 100x19 101x20}
      - {series: 'quotamark_budget_used{instance="b",budget="spend",resource="nodes"}', values: 89x19 100x19 101x20}
      - {series: 'quotamark_budget_limit{instance="a",budget="spend",resource="nodes"}', values: 100x60}
      - {series: 'quotamark_budget_limit{instance="b",budget="spend",resource="nodes"}', values: 100x60}
      - {series: 'quotamark_budget_used{instance="a",budget="closed",resource="nodes"}', values: 0x60}
      - {series: 'quotamark_budget_limit{instance="a",budget="closed",resource="nodes"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 39m, alertname: QuotamarkBudgetExceeded, exp_alerts: []}
      - {eval_time: 50m, alertname: QuotamarkBudgetExceeded, exp_alerts: []}
      - eval_time: 56m
        alertname: QuotamarkBudgetExceeded
        exp_alerts:
          - exp_labels: {severity: warning, budget: spend, resource: nodes}
            exp_annotations:
              summary: The nodes of the budget spend are over its limit on nodes.
  - name: a budget is nearly full until it is passed
    interval: 1m
    input_series:
      - {series: 'quotamark_budget_used{instance="a",budget="spend",resource="nodes"}', values: 89x19 90x19 101x20}
      - {series: 'quotamark_budget_used{instance="b",budget="spend",resource="nodes"}', values: 89x19 90x19 101x20}
      - {series: 'quotamark_budget_limit{instance="a",budget="spend",resource="nodes"}', values: 100x60}
      - {series: 'quotamark_budget_limit{instance="b",budget="spend",resource="nodes"}', values: 100x60}
      - {series: 'quotamark_budget_used{instance="a",budget="closed",resource="nodes"}', values: 0x60}
      - {series: 'quotamark_budget_limit{instance="a",budget="closed",resource="nodes"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 19m, alertname: QuotamarkBudgetNearlyFull, exp_alerts: []}
      - eval_time: 36m
        alertname: QuotamarkBudgetNearlyFull
        exp_alerts:
          - exp_labels: {severity: info, budget: spend, resource: nodes}
            exp_annotations:
              summary: The budget spend has at most 10% of its nodes left.
      - {eval_time: 56m, alertname: QuotamarkBudgetNearlyFull, exp_alerts: []}
  - name: the counter appears with its first count, rests, and grows
    interval: 1m
    input_series:
      - {series: 'quotamark_observing', values: 1x120}
      - {series: 'quotamark_withheld_nodes_total{group="gpu",reason="demand"}', values: _x10 45x79 50x30}
      - {series: 'quotamark_withheld_nodes_total{group="cpu",reason="demand"}', values: 0x120}
    alert_rule_test:
      - {eval_time: 5m, alertname: QuotamarkWouldWithholdNodes, exp_alerts: []}
      - eval_time: 15m
        alertname: QuotamarkWouldWithholdNodes
        exp_alerts:
          - exp_labels: {severity: info, group: gpu, reason: demand}
            exp_annotations:
              summary: In enforce mode, gpu would have got fewer nodes, for the reason demand.
      - {eval_time: 80m, alertname: QuotamarkWouldWithholdNodes, exp_alerts: []}
      - eval_time: 95m
        alertname: QuotamarkWouldWithholdNodes
        exp_alerts:
          - exp_labels: {severity: info, group: gpu, reason: demand}
            exp_annotations:
              summary: In enforce mode, gpu would have got fewer nodes, for the reason demand.
  - name: observe mode is turned off
    interval: 1m
    input_series:
      - {series: 'quotamark_observing', values: 1x10 0x10}
      - {series: 'quotamark_withheld_nodes_total{group="gpu",reason="demand"}', values: 0x4 45x5 stale}
    alert_rule_test:
      - eval_time: 10m
        alertname: QuotamarkWouldWithholdNodes
        exp_alerts:
          - exp_labels: {severity: info, group: gpu, reason: demand}
            exp_annotations:
              summary: In enforce mode, gpu would have got fewer nodes, for the reason demand.
      - {eval_time: 15m, alertname: QuotamarkWouldWithholdNodes, exp_alerts: []}
