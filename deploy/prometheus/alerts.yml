groups:
  - name: uni-gate
    rules:
      - alert: UniGateDown
        expr: up{job="uni-gate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The gate does not answer. Requests are kept, but nothing lands.
      - alert: UniGateLandingHeldUp
        expr: uni_gate_landings_held_up > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A landing waits for disk space or a lock. `uni-gate show` gives the reason.
      - alert: UniGateMergeHeldUp
        expr: uni_gate_merges_held_up > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A merge waits, most often for edits or a rebase in the checkout. `uni-gate show` gives the reason.
      - alert: UniGateSandboxFaults
        expr: increase(uni_gate_sandbox_faults_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: An approved change got no sandbox. Run `uni-gate doctor`.
      - alert: UniGateLandingErrors
        expr: increase(uni_gate_unlanded_total{state="error"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: An approved request ended in an error. `uni-gate log` and the gate's log give the reason.
      - alert: UniGateRequestWaitsLong
        expr: uni_gate_oldest_pending_age_seconds > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: A request has waited over four hours for a decision.
      - alert: UniGateManyRefusals
        expr: sum(increase(uni_gate_refusals_total[15m])) > 100
        labels: {severity: warning}
        annotations:
          summary: An agent may be stuck in a loop. `uni-gate audit` names it.
