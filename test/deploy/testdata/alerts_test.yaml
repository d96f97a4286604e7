# In each case node "bad" has a lasting fault, and node "brief" one that is too short to alert on.
rule_files: [../../../deploy/chart/files/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="numascout", node="bad"}', values: 0x20}
      - {series: 'up{job="numascout", node="brief"}', values: 1x6 0x13}
      - {series: 'up{job="other", node="bad"}', values: 0x20}
    alert_rule_test:
      - alertname: NumascoutAgentDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: numascout, node: bad, severity: warning}
            exp_annotations: {summary: "The agent on bad does not answer, so its objects may be stale. Read its pod's log."}

  - interval: 1m
    input_series:
      - {series: 'numascout_condition{type="AllocationsCurrent", status="True", node="bad"}', values: 0x20}
      - {series: 'numascout_condition{type="AllocationsCurrent", status="False", node="bad"}', values: 1x3 0x16}
      - {series: 'numascout_condition{type="AllocationsCurrent", status="Unknown", node="bad"}', values: 0x3 1x16}
      - {series: 'numascout_condition{type="AllocationsCurrent", status="True", node="brief"}', values: 0 0 0 1 0 0 0 1x13}
      - {series: 'numascout_condition{type="PolicyKnown", status="True", node="bad"}', values: 0x20}
      - {series: 'numascout_condition{type="PolicyKnown", status="True", node="brief"}', values: 1x6 0x13}
      - {series: 'numascout_condition{type="PinningEnforced", status="False", node="bad"}', values: 1x20}
      - {series: 'numascout_condition{type="PinningEnforced", status="False", node="brief"}', values: 0 0 1 1 0x16}
      - {series: 'numascout_condition{type="PinningEnforced", status="Unknown", node="brief"}', values: 1 1 0 0 1x16}
    alert_rule_test:
      - alertname: NumascoutAllocationsNotCurrent
        eval_time: 6m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: What is published as free on bad may be wrong. Run numascout status there.}
      - alertname: NumascoutPolicyUnknown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: The topology policy of bad is not known. Run numascout status there.}
      - alertname: NumascoutPinningNotEnforced
        eval_time: 3m
        exp_alerts:
          - exp_labels: {node: bad, severity: critical}
            exp_annotations: {summary: Pinned pods on bad do not have what the kubelet assigned. Run kubectl numa findings.}

  - interval: 1m
    input_series:
      - {series: 'numascout_findings{kind="RestartRisk", severity="warning", node="bad"}', values: 1x20}
      - {series: 'numascout_findings{kind="RestartRisk", severity="warning", node="brief"}', values: 0x6 1x13}
      - {series: 'numascout_findings{kind="Stranded", severity="note", node="brief"}', values: 1x20}
      - {series: 'numascout_errors_total{source="podresources", node="bad"}', values: 0+1x20}
      - {series: 'numascout_errors_total{source="podresources", node="brief"}', values: 0+60x3 180x16}
      - {series: 'numascout_errors_total{source="configz", node="bad"}', values: 0+1x20}
      - {series: 'numascout_plugin_up{plugin="rack", node="bad"}', values: 0x20}
      - {series: 'numascout_plugin_up{plugin="rack", node="brief"}', values: 1x6 0x13}
    alert_rule_test:
      - alertname: NumascoutKubeletRestartRisk
        eval_time: 11m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: The kubelet on bad would refuse its own checkpoint at its next start. Run kubectl numa findings.}
      - alertname: NumascoutErrorsPersist
        eval_time: 18m
        exp_alerts:
          - exp_labels: {node: bad, source: podresources, severity: warning}
            exp_annotations: {summary: The agent on bad keeps failing on podresources. Run numascout status there.}
      - alertname: NumascoutPluginDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {node: bad, plugin: rack, severity: warning}
            exp_annotations: {summary: The plugin rack on bad is set aside. Run numascout status there.}
