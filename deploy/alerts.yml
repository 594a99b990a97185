# Example Prometheus rules. They expect the gateway's scrape job to be named `tidegate`.
groups:
  - name: tidegate
    rules:
      - alert: TidegateDown
        expr: up{job="tidegate"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The gateway at {{ $labels.instance }} does not answer.

      - alert: TidegateBanned
        expr: tidegate_banned_seconds > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.venue }} has banned us for {{ $value | humanizeDuration }} more. Cancels are stopped too."

      - alert: TidegateCutOffFromStore
        expr: tidegate_store_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The gateway cannot use its store, and is keeping to its share of the budget.

      - alert: TidegateOrphanOrder
        expr: tidegate_orphans > 0
        labels: { severity: critical }
        annotations:
          summary: An order reached the venue though its bot saw a failure. `tidegate guard list` shows which.

      - alert: TidegateOrderInDoubt
        expr: tidegate_orders_in_doubt > tidegate_orphans
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: An order may or may not be live. `tidegate guard list` shows which.

      - alert: TidegateOrdersUnwatched
        expr: tidegate_journal_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The journal cannot be read, so a copy of an order would not be held.

      # The kinds that are left out have rules of their own.
      - alert: TidegateCriticalProblem
        expr: tidegate_problems{severity="critical", kind!~"banned|orphan|order_in_doubt|store_failing|outage"} > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.venue }}. `tidegate status` says what to do."

      - alert: TidegateLastingProblem
        expr: tidegate_problems{severity="warning"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} on {{ $labels.venue }} has lasted for 10 minutes. `tidegate status` says what to do."

      - alert: TidegateVenueDown
        expr: tidegate_problems{kind="outage"} > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.venue }} seems to be down."

      - alert: TidegateRefusedByVenue
        expr: increase(tidegate_replies_total{verdict="rate_limited"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.venue }} refused a call for rate. Look for outside traffic, or a limit that has changed."

      - alert: TidegateOutsideTraffic
        expr: avg_over_time(tidegate_pool_outside[15m]) / tidegate_pool_limit > 0.1
        labels: { severity: warning }
        annotations:
          summary: "Something that bypasses Tidegate is spending {{ $labels.pool }} on {{ $labels.venue }}."

      - alert: TidegateCancelsDelayed
        expr: |
          increase(tidegate_wait_seconds_count{priority=~"cancel|exit"}[5m])
            > ignoring (le) increase(tidegate_wait_seconds_bucket{priority=~"cancel|exit", le="0.25"}[5m])
        labels: { severity: warning }
        annotations:
          summary: "A call of priority {{ $labels.priority }} to {{ $labels.venue }} waited for more than 250 ms."

      - alert: TidegateShortOfBudget
        expr: rate(tidegate_refusals_total{reason="budget"}[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The bots keep asking {{ $labels.venue }} for more than its budget.

      - alert: TidegateAuditLosingLines
        expr: increase(tidegate_audit_dropped_lines_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: The audit log cannot be written, or not fast enough.
