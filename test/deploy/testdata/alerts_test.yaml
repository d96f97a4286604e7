# In each case node "bad" has a lasting fault, and node "brief" one that is too short to alert on.
rule_files: [../../../deploy/chart/files/alerts.yaml, ../../../deploy/chart/files/scheduler-alerts.yaml]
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
            exp_annotations: {summary: What is published as free on bad may be wrong. Run kubectl numa describe bad for the cause.}
      - alertname: NumascoutPolicyUnknown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: The topology policy of bad is not known. Run kubectl numa describe bad for the cause.}
      - alertname: NumascoutPinningNotEnforced
        eval_time: 3m
        exp_alerts:
          - exp_labels: {node: bad, severity: critical}
            exp_annotations: {summary: Pinned pods on bad do not have what the kubelet assigned. Run kubectl numa describe bad for the remedy.}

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
            exp_annotations: {summary: "The kubelet on bad cannot start, or will fail at its next start. Run kubectl numa describe bad before you restart it."}
      - alertname: NumascoutErrorsPersist
        eval_time: 18m
        exp_alerts:
          - exp_labels: {node: bad, source: podresources, severity: warning}
            exp_annotations: {summary: The agent on bad keeps failing on podresources. Run numascout status in its pod.}
      - alertname: NumascoutPluginDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {node: bad, plugin: rack, severity: warning}
            exp_annotations: {summary: The reporter plugin rack on bad does not work. Run numascout status in the agent's pod there.}

  # Node "deleted" has left the cluster, and the agent on "brief" is replaced by a pod with another address.
  - interval: 1m
    input_series:
      - {series: 'up{job="numascout", node="bad"}', values: 1x4 stale}
      - {series: 'up{job="numascout", node="deleted"}', values: 1x4 0 0 stale}
      - {series: 'up{job="numascout", node="brief", instance="old"}', values: 1x4 stale}
      - {series: 'up{job="numascout", node="brief", instance="new"}', values: _x15 1x400}
      - {series: 'kube_node_info{node="bad"}', values: 1x415}
      - {series: 'kube_node_info{node="brief"}', values: 1x415}
      - {series: 'kube_node_info{node="deleted"}', values: 1x4 stale}
      - {series: 'kube_node_info{node="never-had-an-agent"}', values: 1x415}
    alert_rule_test:
      - {alertname: NumascoutAgentVanished, eval_time: 14m}
      - alertname: NumascoutAgentVanished
        eval_time: 23m
        exp_alerts: &vanished
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: "The agent's pod on bad is gone, so its objects are stale. Describe the DaemonSet."}
      - {alertname: NumascoutAgentVanished, eval_time: 5h, exp_alerts: *vanished}
      # The deleted Node has left the window before its agent has.
      - {alertname: NumascoutAgentVanished, eval_time: 6h6m}
      - {alertname: NumascoutNoAgents, eval_time: 23m}

  # The cluster has no kube-state-metrics.
  - interval: 1m
    input_series:
      - {series: 'up{job="numascout", node="bad"}', values: 1x4 stale}
    alert_rule_test:
      - {alertname: NumascoutAgentVanished, eval_time: 21m, exp_alerts: *vanished}
      - {alertname: NumascoutNoAgents, eval_time: 19m}
      - alertname: NumascoutNoAgents
        eval_time: 21m
        exp_alerts:
          - exp_labels: {job: numascout, severity: warning}
            exp_annotations: {summary: "Prometheus scrapes no numascout agent, so no other alert can fire. Check the DaemonSet and the PodMonitor."}

  # The agent on "restarted" had counted a storm long ago.
  - interval: 1m
    input_series:
      - {series: 'numascout_refusals_total{reason="TopologyAffinityError", node="bad"}', values: 0x11 6x20}
      - {series: 'numascout_refusals_total{reason="SMTAlignmentError", node="bad"}', values: 0x11 6x20}
      - {series: 'numascout_refusals_total{reason="TopologyAffinityError", node="brief"}', values: 0x11 8x20}
      - {series: 'numascout_refusals_total{reason="TopologyAffinityError", node="restarted"}', values: 98x11 0x20}
      - {series: 'numascout_refusals_total{reason="Other", node="rebooted"}', values: 0x11 40x20}
    alert_rule_test:
      - alertname: NumascoutRefusalStorm
        eval_time: 14m
        exp_alerts:
          - exp_labels: {node: bad, severity: critical}
            exp_annotations: {summary: "The kubelet on bad keeps refusing pods. Run kubectl numa findings, then kubectl numa why."}
      - {alertname: NumascoutRefusalStorm, eval_time: 23m}

  - interval: 1m
    input_series:
      - {series: 'numascout_condition{type="ConfigurationValid", status="False", node="bad"}', values: 1x70}
      - {series: 'numascout_condition{type="ConfigurationValid", status="False", node="brief"}', values: 0x2 1x67}
      - {series: 'numascout_condition{type="PinningEnforced", status="Unknown", node="bad"}', values: 1x70}
      - {series: 'numascout_condition{type="PinningEnforced", status="Unknown", node="brief"}', values: 0x2 1x67}
      - {series: 'numascout_findings{kind="Misaligned", severity="warning", node="bad"}', values: 2x70}
      - {series: 'numascout_findings{kind="Misaligned", severity="warning", node="brief"}', values: 0x2 1x67}
      - {series: 'numascout_findings{kind="RestartRisk", severity="warning", node="brief"}', values: 1x70}
      - {series: 'numascout_findings{kind="SharedCore", severity="note", node="brief"}', values: 1x70}
    alert_rule_test:
      - alertname: NumascoutConfigurationInvalid
        eval_time: 6m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: The agent on bad cannot apply its configuration. Run kubectl numa describe bad for the cause.}
      - alertname: NumascoutPinningUnknown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {node: bad, severity: warning}
            exp_annotations: {summary: The pinning of the pods on bad cannot be checked. Run kubectl numa describe bad for the cause.}
      - alertname: NumascoutWarningsPersist
        eval_time: 61m
        exp_alerts:
          - exp_labels: {node: bad, kind: Misaligned, severity: warning}
            exp_annotations: {summary: The warning Misaligned on bad has lasted for an hour. Run kubectl numa findings for its pods and its remedy.}

  # The leader is lost briefly at minute 3, and for good at minute 10.
  - interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="numascout-scheduler", pod="a"}', values: 1 1 1 0 0 0 0 0 0 0 0x10}
      - {series: 'leader_election_master_status{job="numascout-scheduler", pod="b"}', values: 0 0 0 0 0 1 1 1 1 1 stale}
      - {series: 'leader_election_master_status{job="kube-scheduler"}', values: 1x20}
    alert_rule_test:
      - {alertname: NumascoutSchedulerHasNoLeader, eval_time: 9m}
      - {alertname: NumascoutSchedulerHasNoLeader, eval_time: 14m}
      - alertname: NumascoutSchedulerHasNoLeader
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of numascout-scheduler leads, so its pods stay Pending. Read the log of its pods."}

  - interval: 1m
    input_series:
      - {series: 'numascout_scheduler_oldest_held_back_pod_seconds{profile="bad", pod="a"}', values: 0+60x40}
      - {series: 'numascout_scheduler_oldest_held_back_pod_seconds{profile="bad", pod="b"}', values: 0x40}
      - {series: 'numascout_scheduler_oldest_held_back_pod_seconds{profile="brief"}', values: 500x40}
      - {series: 'numascout_scheduler_nodes{trusted="false", profile="bad", pod="a"}', values: 2x40}
      - {series: 'numascout_scheduler_nodes{trusted="false", profile="bad", pod="b"}', values: 2x40}
      - {series: 'numascout_scheduler_nodes{trusted="false", profile="brief"}', values: 0x10 1x29}
      - {series: 'numascout_scheduler_nodes{trusted="true", profile="brief"}', values: 9x40}
      - {series: 'numascout_scheduler_oldest_pod_in_flight_seconds{profile="bad"}', values: 0+60x40}
      - {series: 'numascout_scheduler_oldest_pod_in_flight_seconds{profile="brief"}', values: 30x40}
    alert_rule_test:
      - alertname: NumascoutSchedulerHoldsPodsBack
        eval_time: 13m
        exp_alerts:
          - exp_labels: {profile: bad, severity: warning}
            exp_annotations: {summary: "A pod that fits a node by its totals has waited for ten minutes, and no autoscaler will help. Run kubectl numa why."}
      - alertname: NumascoutSchedulerDistrustsNodes
        eval_time: 31m
        exp_alerts:
          - exp_labels: {profile: bad, severity: warning}
            exp_annotations: {summary: "The scheduler cannot trust the data of 2 node(s), which are only a last resort. Run kubectl numa top."}
      - alertname: NumascoutSchedulerPodLongInFlight
        eval_time: 7m
        exp_alerts:
          - exp_labels: {profile: bad, severity: warning}
            exp_annotations: {summary: "A pinned pod was bound minutes ago, and its node's object does not list it. A kubelet or an agent is stuck. Run kubectl numa top."}
