# These rules expect the labels that the chart's PodMonitor sets: job="numascout", and node.
groups:
  - name: numascout
    rules:
      - alert: NumascoutAgentDown
        expr: up{job="numascout"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} does not answer, so its objects may be stale. Read its pod's log.
      - alert: NumascoutAllocationsNotCurrent
        # A kubelet restart takes less, and a change from False to Unknown does not reset the clock.
        expr: max by (node) (numascout_condition{type="AllocationsCurrent", status="True"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: What is published as free on {{ $labels.node }} may be wrong. Run numascout status there.
      - alert: NumascoutPolicyUnknown
        expr: max by (node) (numascout_condition{type="PolicyKnown", status="True"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The topology policy of {{ $labels.node }} is not known. Run numascout status there.
      - alert: NumascoutPinningNotEnforced
        expr: max by (node) (numascout_condition{type="PinningEnforced", status="False"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Pinned pods on {{ $labels.node }} do not have what the kubelet assigned. Run kubectl numa findings.
      - alert: NumascoutKubeletRestartRisk
        expr: sum by (node) (numascout_findings{kind="RestartRisk"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The kubelet on {{ $labels.node }} would refuse its own checkpoint at its next start. Run kubectl numa findings.
      - alert: NumascoutErrorsPersist
        # Retries back off, so the window must be longer than their pause. Before Kubernetes 1.33
        # /configz always fails, and the kubelet's file stands in for it.
        expr: sum by (node, source) (rate(numascout_errors_total{source!="configz"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} keeps failing on {{ $labels.source }}. Run numascout status there.
      - alert: NumascoutPluginDown
        expr: max by (node, plugin) (numascout_plugin_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The plugin {{ $labels.plugin }} on {{ $labels.node }} is set aside. Run numascout status there.
