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
      - alert: NumascoutAgentVanished
        # A pod that is gone has no target, and so no up of 0. The last line passes over a Node that has been
        # deleted, which only kube-state-metrics can tell.
        expr: |
          group by (node) (last_over_time(up{job="numascout"}[6h]))
            unless on (node) up{job="numascout"}
            unless on (node) (last_over_time(kube_node_info[6h]) unless on (node) kube_node_info)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The agent's pod on {{ $labels.node }} is gone, so its objects are stale. Describe the DaemonSet.
      - alert: NumascoutNoAgents
        expr: absent(up{job="numascout"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Prometheus scrapes no numascout agent, so no other alert can fire. Check the DaemonSet and the PodMonitor.
      - alert: NumascoutRefusalStorm
        # A controller replaces each refused pod at once, and the scheduler sends the next one to the same node.
        # The reason Other is left out, because a node that reboots or shuts down refuses many pods for such reasons.
        expr: sum by (node) (increase(numascout_refusals_total{reason!="Other"}[10m])) >= 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The kubelet on {{ $labels.node }} keeps refusing pods. Run kubectl numa findings, then kubectl numa why.
      - alert: NumascoutConfigurationInvalid
        expr: max by (node) (numascout_condition{type="ConfigurationValid", status="False"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} cannot apply its configuration. Run kubectl numa describe {{ $labels.node }} for the cause.
      - alert: NumascoutAllocationsNotCurrent
        # A kubelet restart takes less, and a change from False to Unknown does not reset the clock.
        expr: max by (node) (numascout_condition{type="AllocationsCurrent", status="True"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: What is published as free on {{ $labels.node }} may be wrong. Run kubectl numa describe {{ $labels.node }} for the cause.
      - alert: NumascoutPolicyUnknown
        expr: max by (node) (numascout_condition{type="PolicyKnown", status="True"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The topology policy of {{ $labels.node }} is not known. Run kubectl numa describe {{ $labels.node }} for the cause.
      - alert: NumascoutPinningNotEnforced
        expr: max by (node) (numascout_condition{type="PinningEnforced", status="False"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Pinned pods on {{ $labels.node }} do not have what the kubelet assigned. Run kubectl numa describe {{ $labels.node }} for the remedy.
      - alert: NumascoutPinningUnknown
        expr: max by (node) (numascout_condition{type="PinningEnforced", status="Unknown"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The pinning of the pods on {{ $labels.node }} cannot be checked. Run kubectl numa describe {{ $labels.node }} for the cause.
      - alert: NumascoutWarningsPersist
        # RestartRisk has an alert of its own.
        expr: sum by (node, kind) (numascout_findings{severity="warning", kind!="RestartRisk"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The warning {{ $labels.kind }} on {{ $labels.node }} has lasted for an hour. Run kubectl numa findings for its pods and its remedy.
      - alert: NumascoutKubeletRestartRisk
        expr: sum by (node) (numascout_findings{kind="RestartRisk"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The kubelet on {{ $labels.node }} cannot start, or will fail at its next start. Run kubectl numa describe {{ $labels.node }} before you restart it.
      - alert: NumascoutErrorsPersist
        # Retries back off, so the window must be longer than their pause. Before Kubernetes 1.33
        # /configz always fails, and the kubelet's file stands in for it.
        expr: sum by (node, source) (rate(numascout_errors_total{source!="configz"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} keeps failing on {{ $labels.source }}. Run numascout status in its pod.
      - alert: NumascoutPluginDown
        expr: max by (node, plugin) (numascout_plugin_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The reporter plugin {{ $labels.plugin }} on {{ $labels.node }} does not work. Run numascout status in the agent's pod there.
