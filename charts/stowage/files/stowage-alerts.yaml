# Generated from tools/alerts.py by `make generate`. Do not edit.
groups:
- name: stowage
  rules:
  - alert: StowageNoLeader
    expr: max(stowage_leader{job="stowage"}) == 0
    for: 3m
    labels:
      severity: critical
    annotations:
      summary: No replica of Stowage leads, so its pods are not scheduled.
      runbook: docs/monitoring.md#stowagenoleader
  - alert: StowageLeaderNotReady
    expr: max(stowage_leader{job="stowage"} > stowage_ready{job="stowage"})
    for: 3m
    labels:
      severity: critical
    annotations:
      summary: Stowage's leader cannot follow the cluster, so its pods are not scheduled.
      runbook: docs/monitoring.md#stowageleadernotready
  - alert: StowageMetricsAbsent
    expr: absent(stowage_leader{job="stowage"})
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: No replica of Stowage reports metrics. It may be down.
      runbook: docs/monitoring.md#stowagemetricsabsent
  - alert: StowageSeveralLeaders
    expr: sum(stowage_leader{job="stowage"}) > 1
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: Several replicas of Stowage schedule at once, and may overfill nodes.
      runbook: docs/monitoring.md#stowageseveralleaders
  - alert: StowageReplicaDown
    expr: up{job="stowage"} == 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The Stowage replica {{ $labels.instance }} cannot be scraped.
      runbook: docs/monitoring.md#stowagereplicadown
  - alert: StowageLeaderFlapping
    expr: sum(resets(stowage_leader{job="stowage"}[30m])) > 3
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Stowage has lost its leader more than three times in 30 minutes.
      runbook: docs/monitoring.md#stowageleaderflapping
  - alert: StowagePodPendingTooLong
    expr: max by (policy) (stowage_oldest_pending_pod_age_seconds{job="stowage", reason=~"Unschedulable|Binding"}) > 900
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A pod of the policy {{ $labels.policy }} has been pending for over 15 minutes.
      runbook: docs/monitoring.md#stowagepodpendingtoolong
  - alert: StowageQueueStalled
    expr: max by (policy) (stowage_oldest_pending_pod_age_seconds{job="stowage", reason="Queued"}) > 300
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: A pod of the policy {{ $labels.policy }} has had no verdict for over 5 minutes.
      runbook: docs/monitoring.md#stowagequeuestalled
  - alert: StowageSchedulerErrors
    expr: max by (policy) (stowage_pending_pods{job="stowage", reason="SchedulerError"}) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Stowage cannot judge or bind some pods of the policy {{ $labels.policy }}.
      runbook: docs/monitoring.md#stowageschedulererrors
  - alert: StowagePolicyInvalid
    expr: max by (policy) (stowage_policy_valid{job="stowage"}) == 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: The policy {{ $labels.policy }} cannot be applied, so its pods wait.
      runbook: docs/monitoring.md#stowagepolicyinvalid
  - alert: StowagePodsUnclaimed
    expr: max(stowage_unclaimed_pods{job="stowage"}) > 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: Pending pods name a scheduler or policy that does not seem to exist.
      runbook: docs/monitoring.md#stowagepodsunclaimed
  - alert: StowageApiErrors
    expr: sum by (code) (rate(stowage_api_request_errors_total{job="stowage", code!="410"}[5m])) > 0.02
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: Stowage's requests to the API server keep failing with code {{ $labels.code }}.
      runbook: docs/monitoring.md#stowageapierrors
  - alert: StowageInternalErrors
    expr: sum(increase(stowage_internal_errors_total{job="stowage"}[15m])) > 0
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: Stowage met a bug while handling an object.
      runbook: docs/monitoring.md#stowageinternalerrors
  - alert: StowageNodeOverfilled
    expr: sum(increase(stowage_node_overfills_total{job="stowage"}[15m])) > 0
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: Stowage and another scheduler gave away the same room on a node.
      runbook: docs/monitoring.md#stowagenodeoverfilled
  - alert: StowageMoveStuck
    expr: max(stowage_stuck_moves{job="stowage"}) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Stowage can neither finish nor undo the move of a pod, so an extra pod keeps running.
      runbook: docs/monitoring.md#stowagemovestuck
  - alert: StowageDevicesContested
    expr: max(stowage_devices_contested{job="stowage"}) > 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A device is allocated to two ResourceClaims.
      runbook: docs/monitoring.md#stowagedevicescontested
