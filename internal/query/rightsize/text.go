package rightsize

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/numascout/numascout/internal/query"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet/admission"
)

// page prints this command's answer.
type page struct{ *query.Page }

// Print prints the answer for people.
func (a Answer) Print(to *query.Page) { page{to}.rightsize(a) }

// detailedWorkloads is how many workloads are described in full, unless the page is wide.
const detailedWorkloads = 3

// rightsize prints a table of the workloads if there are several, and then the first ones in full.
func (p page) rightsize(answer Answer) {
	detailed := answer.Workloads
	if len(detailed) > 1 {
		p.sizingSummary(answer)
	}
	if !p.Wide {
		detailed = detailed[:min(len(detailed), detailedWorkloads)]
	}
	for _, advice := range detailed {
		p.Gap()
		p.sizingAdvice(advice, answer)
	}
	if more := len(answer.Workloads) - len(detailed); more > 0 {
		p.Gap()
		p.Say("And %s: name one, or use -o wide.", words.Count(more, "more workload"))
	}
}

func (p page) sizingSummary(answer Answer) {
	t := render.NewTable("WORKLOAD", "PODS", "CPUS FREED", "MEMORY FREED", "MORE PODS", "ADVICE")
	changes := 0
	var unpinned []string
	for _, advice := range answer.Workloads {
		cpus, memory, pods := "-", "-", "-"
		if change := advice.Change; change != nil {
			changes++
			cpus = strconv.FormatInt(change.Gain.ExclusiveCPUs, 10)
			memory = render.Bytes(change.Gain.Memory)
			pods = strconv.Itoa(change.Gain.MorePods)
		}
		name := advice.Namespace + "/" + advice.Workload
		t.Add(name, strconv.Itoa(advice.Pods), cpus, memory, pods, string(advice.Verdict))
		if advice.AutoscalerUnpins {
			unpinned = append(unpinned, name)
		}
	}
	p.ShortTable(t, "workload")
	if changes > 1 {
		total := gainWords(answer.Total, answer.Shape)
		p.SayStyled(render.Bold, "Resizing %s %s.", words.Count(changes, "workload"), total)
	}
	if unpinned != nil {
		p.SayStyled(render.Yellow, "Warning: a VerticalPodAutoscaler will unpin the next pod of %s.", p.Names(unpinned, query.ShortList))
	}
}

func (p page) sizingAdvice(advice Advice, answer Answer) {
	p.SayStyled(render.Bold, "%s in %s: %s, %s", advice.Workload, advice.Namespace,
		words.Count(advice.Pods+len(advice.BaselinePods), "pod"), advice.QoS)
	if advice.Data.Source != "" {
		p.Say("%s", dataWords(advice.Data, answer.HeadroomPercent))
	}
	p.sizingTable(advice)
	if advice.BaselinePods != nil {
		p.Say("Baseline pods, which stay as they are: %s.", p.Names(advice.BaselinePods, query.ShortList))
	}
	switch advice.Verdict {
	case Resize:
		p.sizingChange(advice, answer.Shape)
	case Keep:
		p.Say("Keep it as it is: %s.", advice.Reason)
	case Blocked:
		p.SayStyled(render.Red, "Blocked: %s.", advice.Reason)
	default:
		p.SayStyled(render.Yellow, "No advice: %s.", advice.Reason)
	}
	for _, note := range advice.Notes {
		p.SayStyled(render.Yellow, "Note: %s.", note)
	}
}

func dataWords(data Data, headroom int) string {
	spell := func(seconds int64) string { return Spell(time.Duration(seconds) * time.Second) }
	switch data.Source {
	case FromVPA:
		return fmt.Sprintf("From the VerticalPodAutoscaler %s, which has given recommendations for %s. "+
			"The headroom is its own margin.", data.Name, spell(data.Seconds))
	case FromMetricsAPI:
		return fmt.Sprintf("From the metrics API: a single sample of %s. The headroom is %d%%.",
			words.Count(data.Pods, "pod"), headroom)
	}
	pods := words.Count(data.Pods, "pod")
	if data.EndedPods > 0 {
		pods += fmt.Sprintf(" (%d ended)", data.EndedPods)
	}
	return fmt.Sprintf("From Prometheus at %s: %s of the last %s, from %s. The headroom is %d%%.",
		data.Name, spell(data.Seconds), spell(data.WindowSeconds), pods, headroom)
}

func (p page) sizingTable(advice Advice) {
	usageColumns := map[Source][]string{
		FromPrometheus: {"MEAN", "P95", "PEAK"},
		FromVPA:        {"RECOMMENDED"},
		FromMetricsAPI: {"SAMPLE"},
	}[advice.Data.Source]
	last := "ADVICE"
	if advice.Verdict == Blocked {
		last = "WANTED"
	}
	t := render.NewTable(append(append([]string{"CONTAINER", "RESOURCE", "HOLDS"}, usageColumns...), last)...)
	t.Indent = 2
	var remarks []string
	add := func(container, resource string, r Resource, spell func(int64) string) {
		usage := slices.Repeat([]string{"-"}, len(usageColumns))
		if r.Usage != nil {
			usage = []string{spell(r.Usage.Mean), spell(r.Usage.P95), spell(r.Usage.Peak)}
		} else if single := cmp.Or(r.Recommended, r.Sample); single != nil {
			usage = []string{spell(*single)}
		}
		size := "keep"
		switch {
		case advice.Verdict == Unknown:
			size = "-"
		case advice.Verdict == Blocked && r.Wanted != r.Holds:
			size = spell(r.Wanted)
		case r.Changes():
			size = spell(r.Advised)
		}
		t.Add(append(append([]string{container, resource, spell(r.Holds)}, usage...), size)...)
	}
	remark := func(subject, reason string) {
		if reason != "" && reason != advice.Reason {
			remarks = append(remarks, fmt.Sprintf("%s: %s.", subject, reason))
		}
	}
	for _, c := range advice.Containers {
		cpu := "shared CPU"
		if c.Exclusive {
			cpu = "exclusive CPUs"
		}
		add(c.Name, cpu, c.CPU, query.Cores)
		add(c.Name, "memory", c.Memory, render.Bytes)
		if c.CPU.Reason == c.Memory.Reason {
			remark(c.Name, c.CPU.Reason)
		} else {
			remark(c.Name+", "+cpu, c.CPU.Reason)
			remark(c.Name+", memory", c.Memory.Reason)
		}
		if len(c.Other.Resources()) > 0 {
			remarks = append(remarks, fmt.Sprintf("%s keeps %s.", c.Name, admission.DescribeAmounts(c.Other)))
		}
	}
	if t.Len() > 0 {
		p.Table(t)
	}
	for _, remark := range remarks {
		p.Indented(t.Indent, render.Plain, remark)
	}
}

func (p page) sizingChange(advice Advice, shape string) {
	change := advice.Change
	p.SayStyled(render.Green, "Resizing %s.", gainWords(change.Gain, cmp.Or(shape, "its new size")))
	stays := string(advice.QoS)
	if change.Aligned {
		stays += ", " + admission.Aligned
	}
	if !change.RolloutUnproved {
		stays += ", and the rollout has room"
	}
	p.Say("The new pods are admitted as %s.", stays)
	switch inPlace := change.InPlace; {
	case inPlace.Possible == nil:
		p.Say("It is not known whether it can be done in place: %s.", inPlace.Reason)
	case !inPlace.IsPossible():
		p.Say("It cannot be done in place: %s.", inPlace.Reason)
	case inPlace.Reason != "":
		p.Say("It can be done in place, but %s.", inPlace.Reason)
	default:
		p.Say("It can be done in place.")
	}
	p.Say("%s", query.Sentence(change.How))
}

// gainWords follows "Resizing". Without a shape it counts no pods.
func gainWords(gain Gain, shape string) string {
	var frees, takes, clauses []string
	add := func(amount int64, spell func(int64) string) {
		if amount > 0 {
			frees = append(frees, spell(amount))
		} else if amount < 0 {
			takes = append(takes, spell(-amount))
		}
	}
	add(gain.ExclusiveCPUs, func(cpus int64) string { return words.Count(int(cpus), "exclusive CPU") })
	add(gain.MilliCPU-1000*gain.ExclusiveCPUs, func(milli int64) string { return query.Cores(milli) + " of shared CPU" })
	add(gain.Memory, func(size int64) string { return render.Bytes(size) + " of memory" })
	if frees != nil {
		clauses = append(clauses, "frees "+admission.JoinWords(frees))
	}
	if takes != nil {
		clauses = append(clauses, "takes a further "+admission.JoinWords(takes))
	}
	text := cmp.Or(strings.Join(clauses, ", and "), "frees nothing")
	switch {
	case shape == "":
		return text
	case gain.MorePods < 0:
		return fmt.Sprintf("%s. %s of %s would then fit", text, words.Count(-gain.MorePods, "fewer pod"), shape)
	case gain.MorePods == 0:
		return fmt.Sprintf("%s. No more pods of %s would fit than now", text, shape)
	}
	return fmt.Sprintf("%s. %s of %s would then fit", text, words.Count(gain.MorePods, "more pod"), shape)
}
