package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/query/pods"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
)

// Print prints the answer for people: the verdict first, and then what it rests on.
func (h PodAssignments) Print(to *query.Page) {
	p := page{to}
	p.verdict(h)
	p.facts(h)
	p.nodeWarning(h.Node, h.Warning)
	p.containers(h)
	p.Cpusets(h.Cpusets)
	p.isolation(h.Isolation)
	p.podFindings(h)
	if step := nextStep(h); step.Command != "" {
		p.Gap()
		p.NextStep(step)
	}
}

func (p page) verdict(h PodAssignments) {
	verdict := map[pods.Verdict]string{
		pods.Aligned:        "is pinned and aligned",
		pods.Pinned:         "is pinned",
		pods.Misaligned:     "is not aligned",
		pods.NotPinned:      "is not pinned",
		pods.PinnedByOthers: "is left to another program to pin",
		pods.Pending:        "is pending",
		pods.Refused:        "was refused",
		pods.Ended:          "has ended",
		pods.Unknown:        "may or may not be pinned",
	}[h.Verdict]
	faults := query.CountFindings(h.Findings).Faults()
	switch {
	case faults == "" || h.UnknownReason != "":
	case h.Verdict == pods.Aligned || h.Verdict == pods.Pinned:
		verdict += ", but has " + faults
	default:
		verdict += ", and has " + faults
	}
	p.SayStyled(cmp.Or(h.row.Style(), render.Bold), "%s %s.", h.Pod, verdict)
	if h.Reason != "" {
		p.Say("%s", query.Sentence(h.Reason))
	}
	if h.StuckResize != "" {
		p.SayStyled(render.Yellow, "%s", query.Sentence(h.StuckResize))
	}
	if h.Message != "" {
		speaker := "scheduler"
		if h.Verdict == pods.Refused {
			speaker = "kubelet"
		}
		p.Say("The %s says: %s", speaker, h.Message)
	}
	switch {
	case h.UnknownReason != "" && h.Verdict != pods.Unknown:
		p.Say("Nothing current is known of its node: %s.", h.UnknownReason)
	case h.Suspicion != "":
		p.SayStyled(render.Yellow, "It may have a fault: %s.", h.Suspicion)
	case h.UnknownReason == "" && h.row.FindingsUnknown:
		p.Say("It may have findings that its node's agent cannot see, or has no room to publish.")
	}
}

func (p page) facts(h PodAssignments) {
	var facts []string
	switch {
	case h.Node == "":
		facts = append(facts, "Without a node")
	case h.Phase == "":
		facts = append(facts, "On "+h.Node+", in a phase that is not known")
	default:
		facts = append(facts, string(h.Phase)+" on "+h.Node)
	}
	if h.QoS != "" {
		facts = append(facts, string(h.QoS))
	}
	switch h.Protection {
	case pods.Protected:
		facts = append(facts, "protected from refusal by its scheduler")
	case pods.Unprotected:
		facts = append(facts, "not protected from refusal by its scheduler")
	}
	p.SayStyled(render.Faint, "%s.", strings.Join(facts, ", "))
}

// nextStep is empty where the findings have their own remedies, or nothing is wrong.
func nextStep(h PodAssignments) query.NextStep {
	switch {
	case h.Verdict == pods.Refused || h.Node == "" && h.Problem || h.StuckResize != "":
		return query.AskWhy(h.Pod)
	case h.node == nil:
		return query.NextStep{}
	case h.UnknownReason != "":
		return query.CheckTheAgent(h.node)
	case h.Verdict == pods.NotPinned && h.Problem && h.node.Topology().Config.CPUManager == kubelet.ManagerOff:
		return query.TryPinning()
	case h.Suspicion != "":
		return query.DescribeNode("To see the node's findings", h.Node)
	case h.Verdict == pods.Misaligned && !h.node.Topology().Config.Policy.RejectsUnaligned():
		return query.NextStep{Purpose: "To see what a stricter topology policy would do", Command: query.TryPinning().Command}
	case h.Verdict == pods.Unknown || h.Verdict == pods.Pending:
		return query.DescribeNode("Ask again in a moment. If that does not help", h.Node)
	default:
		return query.NextStep{}
	}
}

func (p page) containers(h PodAssignments) {
	if len(h.Containers) == 0 {
		return
	}
	p.Gap()
	if h.UnknownReason != "" {
		p.Say("This is what was last published, and may be out of date:")
	}
	t := render.NewTable("CONTAINER", "CPUS", "MEMORY", "ALIGNED", "DEVICES")
	for _, c := range h.Containers {
		name := cmp.Or(c.Name, "(pod)")
		if c.Init {
			name += " (init)"
		}
		cpus := cmp.Or(c.CPUs.String(), "shared")
		if !c.ClaimedCPUs.IsEmpty() {
			cpus = c.ClaimedCPUs.String() + " (" + kubelet.CPUDriver + ")"
		}
		var memory []string
		for _, block := range c.Memory {
			memory = append(memory, strings.TrimSuffix(render.Bytes(block.Bytes)+" "+string(block.Resource), " memory"))
		}
		aligned, style := query.AlignedWord(c.Aligned)
		t.Add(name, located([]string{cpus}, c.CPUNUMA), located(memory, c.MemoryNUMA), aligned, located(devicesOf(c), c.DeviceNUMA))
		t.Paint(3, style)
	}
	p.Table(t)
	p.alignmentReasons(h)
}

func devicesOf(c cluster.LocatedAssignment) (devices []string) {
	for _, resource := range slices.Sorted(maps.Keys(c.Devices)) {
		devices = append(devices, string(resource)+" "+strings.Join(c.Devices[resource], ","))
	}
	for _, counted := range c.DeviceCounts {
		devices = append(devices, fmt.Sprintf("%d %s", counted.Count, counted.Resource))
	}
	for _, claimed := range c.ClaimedDevices {
		devices = append(devices, claimed.Driver+" "+strings.Join(claimed.Names, ","))
	}
	return devices
}

// alignmentReasons leaves out what the verdict has said, and unless the page is wide, the doubts that did not change it.
func (p page) alignmentReasons(h PodAssignments) {
	for _, c := range h.Containers {
		subject := "The pod"
		if c.Name != "" {
			subject = fmt.Sprintf("Container %q", c.Name)
		}
		switch {
		case strings.HasSuffix(h.Reason, c.AlignmentReason) && !p.Wide:
		case c.Aligned == nil && p.Wide:
			p.SayStyled(render.Faint, "%s is not known to be aligned: %s.", subject, c.AlignmentReason)
		case c.Aligned != nil && !*c.Aligned:
			p.SayStyled(render.Yellow, "%s is not aligned: it has %s.", subject, c.AlignmentReason)
		}
	}
}

func located(things []string, nodes kubelet.IDSet) string {
	text := cmp.Or(strings.Join(things, ", "), "-")
	if nodes.IsEmpty() {
		return text
	}
	return text + " on NUMA " + nodes.String()
}

// podFindings gives a note one line, unless the page is wide, or the note has the remedy for the verdict.
func (p page) podFindings(h PodAssignments) {
	findings := h.Findings
	isBrief := func(f kubelet.Finding) bool {
		explainsVerdict := f.Kind == kubelet.Misaligned && h.Verdict == pods.Misaligned ||
			f.Kind == kubelet.NotPinned && h.Verdict == pods.NotPinned
		return f.Severity == kubelet.SeverityNote && !p.Wide && !explainsVerdict
	}
	if inFull := slices.DeleteFunc(slices.Clone(findings), isBrief); len(inFull) > 0 {
		p.Gap()
		p.Findings(inFull)
	}
	notes := &render.Table{Indent: 2}
	for _, finding := range findings {
		if isBrief(finding) {
			notes.Add(string(finding.Kind), finding.Seen)
		}
	}
	if notes.Len() > 0 {
		p.Gap()
		p.Say("Notes, which are not faults (-o wide gives their remedies):")
		p.Table(notes)
	}
}
