---
# Prometheus rules for the metrics of evenkeel.pve.monitor, run every five minutes.
groups:
  - name: evenkeel
    rules:
      # How long each kind of work may take. Change these limits to suit your site.
      - record: evenkeel:work_in_time
        expr: >-
          (
            evenkeel_claim_age_seconds{kind=~"window|drill|rebalance|rollback|apply"} < 4 * 3600
            or evenkeel_claim_age_seconds{kind="node-work"} < 12 * 3600
            or evenkeel_claim_age_seconds{kind="rollout"} < 3 * 86400
            or evenkeel_claim_age_seconds{kind="drain"} < 7 * 86400
          ) unless on (cluster, kind) evenkeel_claim_abandoned

      - record: evenkeel:nodes_in_work
        expr: count by (cluster) (evenkeel:work_in_time{kind=~"window|node-work|drill|drain"})

      - alert: EvenkeelWorkOverrun
        expr: evenkeel_claim_age_seconds{kind!="pause"} unless on (cluster, kind) evenkeel:work_in_time
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: planned work ({{ $labels.kind }}) has overrun, or its run has failed."
          description: Finish it, or end it with the playbook recover, arm or undrain.

      - alert: EvenkeelFailoverLost
        expr: >-
          evenkeel_node_loss_survived == 0
          unless on (cluster, node) evenkeel_node_loss_accepted
          unless on (cluster) evenkeel:nodes_in_work
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: not every HA guest would run again after the loss of {{ $labels.node }}."
          description: The playbook audit names the guests and the remedy.

      - alert: EvenkeelHADisarmed
        expr: evenkeel_ha_armed == 0 unless on (cluster) evenkeel:work_in_time{kind=~"window|drill"}
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: HA is disarmed, and recovers no guest."
          description: When the work on the network is done, run the playbook arm.

      - alert: EvenkeelHAUnhealthy
        expr: >-
          evenkeel_findings{id=~"no-quorum|ha-manager-stale|resource-in-error", severity="blocker"} > 0
          unless on (cluster) evenkeel:work_in_time{kind="window"}
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: the audit finds {{ $labels.id }}."
          description: Look at ha-manager status, or run the playbook audit.

      - alert: EvenkeelBalancerPaused
        expr: >-
          evenkeel_claim_age_seconds{kind="pause"}
          unless on (cluster) evenkeel_quiet_time == 1
          unless on (cluster) evenkeel:work_in_time{kind=~"window|node-work|drill|rebalance"}
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the balancer is still paused, outside quiet hours and planned work."
          description: Check that the playbook guard runs. After a cancelled run, use the playbook recover.

      - alert: EvenkeelEmergencyStop
        expr: evenkeel_emergency_stop == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: an emergency stop still keeps the balancer off."
          description: When its cause is removed, run the playbook apply with evenkeel_balancer_on=true.

      - alert: EvenkeelPolicyDrift
        expr: >-
          (evenkeel_policy_drift_writes > 0 or evenkeel_policy_applicable == 0)
          unless on (cluster) evenkeel:work_in_time{kind!="drain"}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the cluster differs from its policy."
          description: The playbook apply shows how, with --check --diff.

      - alert: EvenkeelRuleIgnored
        expr: evenkeel_findings{id="rule-ignored", severity=~"blocker|warning"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: HA ignores a rule."
          description: The playbook audit names the rule and the conflict.

      - alert: EvenkeelRuleBroken
        expr: >-
          evenkeel_findings{id="rule-violated", severity=~"blocker|warning"} > 0
          unless on (cluster) evenkeel:nodes_in_work
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: guests run where a rule forbids it."
          description: The playbook audit names them.

      - alert: EvenkeelSpreadUneven
        expr: >-
          evenkeel_findings{id="zone-skew", severity=~"blocker|warning"} > 0
          unless on (cluster) evenkeel:nodes_in_work
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: a spread is uneven across its zones."
          description: The playbook rebalance evens it out.

      - alert: EvenkeelMovesFailing
        expr: evenkeel_balancer_moves_last_hour{result="failed"} >= 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: moves of the balancer fail."
          description: Read the migration tasks. The playbook guard pins a guest that keeps failing.

      - alert: EvenkeelMovesBouncing
        expr: >-
          evenkeel_balancer_moves_last_hour{result="bounced"} > 0
          unless on (cluster) max_over_time(evenkeel:work_in_time{kind=~"node-work|drill"}[2h])
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the balancer moved a guest back to the node that it had just left."
          description: The playbook guard pins such a guest, and audit recommends calmer settings.

      - alert: EvenkeelReplicaBehind
        expr: >-
          evenkeel_replica_overdue_seconds > 1800
          unless on (cluster, target) (
            label_replace(evenkeel_node_in_planned_work, "target", "$1", "node", "(.*)")
            and on (cluster) evenkeel:nodes_in_work
          )
          unless on (cluster) evenkeel:work_in_time{kind="window"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the replica of {{ $labels.sid }} on {{ $labels.target }} is behind its schedule."
          description: A failover would lose the newer data. Read the job's log under the guest's Replication.

      # Work on the network may cut the API off, and the claim with it. So the window's end is
      # remembered from the last reading: the time at which it overruns, or 0 without one.
      - record: evenkeel:window_until
        expr: >-
          max by (cluster) (time() + 4 * 3600 - evenkeel:work_in_time{kind="window"})
          or 0 * max by (cluster) (evenkeel_up == 1)

      - alert: EvenkeelClusterUnreadable
        expr: evenkeel_up == 0 unless on (cluster) last_over_time(evenkeel:window_until[4h]) > time()
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }}: the cluster cannot be read, so no other alert can fire."
          description: The output of the playbook monitor says why.

      # Over a day, so that a file that has vanished counts too.
      - alert: EvenkeelMetricsStale
        expr: time() - max by (cluster) (max_over_time(evenkeel_last_run_timestamp_seconds[1d])) > 1200
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }}: the metrics are over 20 minutes old."
          description: Check the timer or the schedule of the playbook monitor, and node_exporter.

      - alert: EvenkeelMetricsMissing
        expr: absent(evenkeel_up)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: No cluster has evenkeel metrics.
          description: Check that monitor_textfile is in the directory of node_exporter's textfile collector.
