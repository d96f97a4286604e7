package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

type row struct {
	title  string
	panels []cog.Builder[dashboard.Panel]
}

func rows() []row {
	return []row{freeCPUsRow(), refusalsRow(), findingsRow(), freshnessRow(), schedulerRow()}
}

// current keeps the series of the nodes whose allocations are the kubelet's present ones. What any other node
// has free is out of date, or only an upper bound.
func current(selector string) string {
	return "(" + selector + ` and on (node) numascout_condition{type="AllocationsCurrent", status="True"} == 1)`
}

func freeCPUsRow() row {
	free := current(`numascout_free{resource="cpu", node=~"$node"}`)
	onFullCores := current(`numascout_free_full_core_cpus{node=~"$node"}`)
	largestBlock := fmt.Sprintf(`max by (node) %s`, free)
	// The free CPUs could all be on one NUMA node, unless they are more than any NUMA node has.
	bestBlock := fmt.Sprintf(`((sum by (node) %s < %[2]s) or %[2]s)`,
		free, `max by (node) (numascout_allocatable{resource="cpu", node=~"$node"})`)
	return row{"Free CPUs", []cog.Builder[dashboard.Panel]{
		panel{
			title: "Free CPUs",
			description: "CPUs that the kubelet has assigned to no pod. Pods in the shared pool still run on them. " +
				"A node is left out while its CPU manager is off or its allocations are not current.",
			query: "sum " + free,
		}.graph("CPUs"),
		panel{
			title:       "Free CPUs by node",
			description: "The same CPUs, now, for each node.",
			query:       "sum by (node) " + free,
		}.table("CPUs"),
		panel{
			title:       "Free CPUs by NUMA node",
			description: "The 100 NUMA nodes with the most. Under single-numa-node, a container's CPUs come from one.",
			query:       fmt.Sprintf(`topk(100, sum by (node, numa) %s)`, free),
		}.table("CPUs"),
		panel{
			title: "Fragmentation by node",
			description: "How much smaller the most free CPUs on one NUMA node are than they could be if the same " +
				"pods were packed. An empty node has 0%, and a full one is left out.",
			query: fmt.Sprintf(`1 - (%s > 0) / %s`, largestBlock, bestBlock),
			unit:  units.PercentUnit,
		}.table("Fragmentation"),
		panel{
			title:       "Free CPUs on split cores",
			description: "Free CPUs whose sibling is assigned or reserved. Under full-pcpus-only no pod can have them.",
			query:       fmt.Sprintf(`sum by (node) %s - sum by (node) %s > 0`, free, onFullCores),
		}.table("CPUs"),
		panel{
			title:       "Nodes by policy",
			description: "The kubelets' topology, CPU and memory manager policies.",
			query: `count by (topology_policy, topology_scope, cpu_policy, cpu_options, memory_policy) ` +
				`(numascout_policy_info{node=~"$node"})`,
		}.table("Nodes"),
	}}
}

func refusalsRow() row {
	const refusals = `numascout_refusals_total{node=~"$node"}`
	return row{"Refusals", []cog.Builder[dashboard.Panel]{
		panel{
			title:       "Refused pods per minute",
			description: "Pods that a kubelet rejected at admission, by its reason.",
			query:       fmt.Sprintf(`60 * sum by (reason) (rate(%s[$__rate_interval]))`, refusals),
		}.graph("{{reason}}"),
		panel{
			title:       "Nodes that refuse pods",
			description: "Nodes whose kubelet rejected a pod in the five minutes before.",
			query: fmt.Sprintf(`count(sum by (node) (increase(%s[5m])) > 0) or 0 * count(%[1]s)`,
				refusals),
		}.graph("nodes"),
		panel{
			title:       "Refused pods in the last hour",
			description: "kubectl numa why explains a refused pod. The numbers are Prometheus's estimates.",
			query:       fmt.Sprintf(`round(sum by (node, reason) (increase(%s[1h])) > 0)`, refusals),
		}.table("Pods"),
	}}
}

func findingsRow() row {
	return row{"Findings", []cog.Builder[dashboard.Panel]{
		panel{
			title:       "Findings by severity",
			description: "An error means that a pinned pod does not have what the kubelet assigned to it.",
			query:       `sum by (severity) (numascout_findings{node=~"$node"})`,
		}.graph("{{severity}}"),
		panel{
			title:       "Findings by kind",
			description: "Notes are included.",
			query:       `sum by (kind, severity) (numascout_findings{node=~"$node"}) > 0`,
		}.table("Findings"),
		panel{
			title:       "Errors and warnings by node",
			description: "kubectl numa findings names the pods and gives the remedies.",
			query:       `sum by (node, kind, severity) (numascout_findings{severity!="note", node=~"$node"}) > 0`,
		}.table("Findings"),
	}}
}

func freshnessRow() row {
	return row{"Freshness", []cog.Builder[dashboard.Panel]{
		panel{
			title:       "Oldest reading of a kubelet",
			description: "The longest time for which an agent has had no complete reading of its kubelet.",
			query:       `max(numascout_last_whole_reading_age_seconds{node=~"$node"})`,
			unit:        units.Seconds,
		}.graph("oldest"),
		panel{
			title:       "Time to publish, 99th percentile",
			description: "From noticing a change until the API server has stored it. An idle cluster has no value.",
			query: `histogram_quantile(0.99, sum by (object, le) ` +
				`(rate(numascout_publish_duration_seconds_bucket{node=~"$node"}[$__rate_interval])))`,
			unit: units.Seconds,
		}.graph("{{object}}"),
		panel{
			title:       "Agents that answer",
			description: "A drop means that agents are down or gone, and that their nodes' objects may be stale.",
			query:       `sum(up{job="numascout", node=~"$node"})`,
		}.graph("agents"),
		panel{
			title:       "Conditions that are not True",
			description: "numascout status, in that node's agent, gives the cause and the remedy.",
			query:       `sum by (node, type, status) (numascout_condition{status!="True", node=~"$node"}) > 0`,
		}.table("Agents"),
		panel{
			title:       "Errors per minute",
			description: "Failed readings of a source, and failed writes of an object.",
			query:       `60 * sum by (source) (rate(numascout_errors_total{node=~"$node"}[$__rate_interval]))`,
		}.graph("{{source}}"),
		panel{
			title:       "Writes per minute",
			description: "An idle agent writes nothing.",
			query:       `60 * sum by (object) (rate(numascout_writes_total{node=~"$node"}[$__rate_interval]))`,
		}.graph("{{object}}"),
	}}
}

// Every replica of the scheduler follows the cluster, so a sum of a gauge would count it more than once.
func schedulerRow() row {
	return row{"Scheduler (all nodes)", []cog.Builder[dashboard.Panel]{
		panel{
			title:       "Waiting pods",
			description: "Pinned pods that have been tried and are not bound yet.",
			query:       `max by (profile) (numascout_scheduler_waiting_pods)`,
		}.graph("{{profile}}"),
		panel{
			title:       "Pods in flight",
			description: "Bound pinned pods that their node's object does not list yet.",
			query:       `max by (profile) (numascout_scheduler_pods_in_flight)`,
		}.graph("{{profile}}"),
		panel{
			title:       "Oldest pod in flight",
			description: "More than a few seconds points to a stuck kubelet or agent.",
			query:       `max by (profile) (numascout_scheduler_oldest_pod_in_flight_seconds)`,
			unit:        units.Seconds,
		}.graph("{{profile}}"),
		panel{
			title:       "Nodes by trust",
			description: "Nodes, by whether the scheduler trusts their data.",
			query:       `max by (trusted) (numascout_scheduler_nodes)`,
		}.graph("trusted: {{trusted}}"),
		panel{
			title:       "Decisions per second",
			description: "Decisions for a node and a shape of pod that were not cached.",
			query:       `sum by (outcome) (rate(numascout_scheduler_decisions_total[$__rate_interval]))`,
		}.graph("{{outcome}}"),
		panel{
			title:       "Wake-ups per second",
			description: "Waiting pods that were tried again because a node changed.",
			query:       `sum by (profile) (rate(numascout_scheduler_wakeups_total[$__rate_interval]))`,
		}.graph("{{profile}}"),
	}}
}
