package plugin

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/numascout/numascout/internal/query/top"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/test/fixture"
	"github.com/numascout/numascout/test/synthetic"
)

// The tests here are of how top, describe and findings tell a fault from a note.

func topOf(t *testing.T, flags, path string) []top.Summary {
	t.Helper()
	var answer top.Nodes
	fixture.Must(t, json.Unmarshal([]byte(numa(t, "top -o json "+flags, "--from", path).out), &answer))
	return answer.Nodes
}

// untunedHost has a pinned pod, db, and the notes that such a pod gets on a node that nobody has tuned.
func untunedHost(number int) *synthetic.Host {
	h := audited(exampleHost(number).Hold("db", "4", mi, "1"))
	h.Topology.Findings = []kubelet.Finding{
		{Kind: kubelet.HostServices, CPUs: synthetic.IDs("2-15")},
		{Kind: kubelet.Interrupts, CPUs: synthetic.IDs("4")},
		{Kind: kubelet.SharedCore, Pod: refOf(lastPod(h))},
	}
	for i := range h.Topology.Findings {
		finding := &h.Topology.Findings[i]
		finding.Severity, finding.Seen, finding.Remedy = kubelet.SeverityNote, "something", "Tune the node."
	}
	return h
}

func TestAnUntunedNodeShowsNoFault(t *testing.T) {
	path := objectsOf(t, untunedHost(1))
	if rows := rowsOf(numa(t, "top --from", path).out); len(rows) != 2 || !strings.HasSuffix(rows[1], " 0 0 ok") {
		t.Errorf("top prints %q", rows)
	}
	numa(t, "findings --from", path).expect(t, 0, "Checked 1 node: no errors or warnings, and 3 notes.")
	numa(t, "pods -A --problems --from", path).expect(t, 0, "found no problem")

	brief, wide := numa(t, "describe pod/db --from", path), numa(t, "describe pod/db -o wide --from", path)
	brief.expect(t, 0, "default/db is pinned and aligned.", "Only a note: Interrupts, HostServices, SharedCore.")
	wide.expect(t, 0, "Whole cores note: SharedCore", "Tune the node.")
	if strings.Contains(strings.ToLower(brief.out+wide.out), "failed") || strings.Contains(brief.out, "Tune the node.") {
		t.Errorf("a note reads as a failure:\n%s%s", brief.out, wide.out)
	}
}

func TestTopSortsByErrorsAndWarnings(t *testing.T) {
	failure := kubelet.Finding{Kind: kubelet.BrokenBooks, Severity: kubelet.SeverityError}
	warning := kubelet.Finding{Kind: kubelet.RestartRisk, Severity: kubelet.SeverityWarning}
	hosts := []*synthetic.Host{untunedHost(1), exampleHost(2), exampleHost(3)}
	hosts[1].Topology.Findings = []kubelet.Finding{failure}
	hosts[2].Topology.Findings = []kubelet.Finding{warning, warning}
	path := clusterFile(t, hosts)
	for column, want := range map[string][]string{
		"errors":   {"node-2", "node-3", "node-1"},
		"warnings": {"node-3", "node-2", "node-1"},
		"findings": {"node-3", "node-2", "node-1"},
	} {
		var got []string
		for _, row := range topOf(t, "--sort-by "+column, path) {
			got = append(got, row.Node)
		}
		fixture.Expect(t, column, want, got)
	}
	fixture.Expect(t, "findings in JSON, which counts notes too", 3, topOf(t, "", path)[0].Findings)
	numa(t, "top --from", path).expect(t, 0, "1 0 ok node-3", "0 2 ok", "kubectl numa findings")
	numa(t, "top --by pool --from", path).expect(t, 0, "1 2 To see the errors and warnings")
	numa(t, "findings --from", path).expect(t, 0, "Checked 3 nodes: 1 error and 2 warnings, and 3 notes.")

	hosts[2].Topology.FindingsOmitted = 4
	numa(t, "top --from", clusterFile(t, hosts)).expect(t, 0, "0 2+ ok")
}

func TestAFaultCountsOnItsOwnNUMANode(t *testing.T) {
	h := exampleHost(1).Hold("db", "4", mi, "1")
	h.Topology.Findings = []kubelet.Finding{
		{Kind: kubelet.BrokenBooks, Severity: kubelet.SeverityError},
		{Kind: kubelet.HostLoad, Severity: kubelet.SeverityWarning, Pod: refOf(lastPod(h))},
		{Kind: kubelet.Interrupts, Severity: kubelet.SeverityWarning, CPUs: synthetic.IDs("4")},
		{Kind: kubelet.HugepagesOverbooked, Severity: kubelet.SeverityWarning, NUMA: synthetic.IDs("3"), Resource: "hugepages-2Mi"},
	}
	var got [][2]int
	for _, row := range topOf(t, "--numa", objectsOf(t, h))[0].NUMA {
		got = append(got, [2]int{row.Errors, row.Warnings})
	}
	fixture.Expect(t, "errors and warnings", [][2]int{{1, 0}, {1, 2}, {1, 0}, {1, 1}}, got)
}

func TestNoNodeWithoutDataIsCalledFreeOfFaults(t *testing.T) {
	bare := jsonFile(t, synthetic.Lab("bare").Node)
	numa(t, "top --from", bare).expect(t, 0, "- - none", "kubectl numa describe bare")
	numa(t, "findings --from", bare).expect(t, 0, "Nothing could be checked")
	numa(t, "findings --from FLEET --from", bare).expect(t, 0, "Could check 6 of 7 nodes")
}

func TestTopShowsADeviceThatFailedWhileFree(t *testing.T) {
	const nic = "x.io/nic"
	// The kubelet lists only the healthy devices, and keeps the failed ones in the Node's capacity.
	for want, c := range map[string]struct {
		listed                []string
		capacity, allocatable string
	}{
		"3/4 2 1": {[]string{"0", "1", "1"}, "4", "3"},
		"0/4 0 4": {nil, "4", "0"},
		// The device has recovered, and the Node's status has yet to follow.
		"4/4 2 0": {[]string{"0", "0", "1", "1"}, "4", "3"},
	} {
		h := exampleHost(1).Devices(nic, c.listed...)
		h.Node.Status.Capacity[nic] = resource.MustParse(c.capacity)
		h.Node.Status.Allocatable[nic] = resource.MustParse(c.allocatable)
		expectInFileAndSnapshot(t, objectsOf(t, h), "top", 0, "UNHEALTHY node-1 x.io/nic "+want)
	}
}
