package render

import (
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

// Cpusets prints the containers whose cpuset something other than the kubelet has set, by cpuset.
func (p *Page) Cpusets(entries []kubelet.ContainerCoverage) {
	const maxContainers = 3
	var cpusets []string
	containers := map[string][]string{}
	for _, entry := range entries {
		if entry.CPUs.IsEmpty() {
			continue
		}
		cpuset := entry.CPUs.String()
		if containers[cpuset] == nil {
			cpusets = append(cpusets, cpuset)
		}
		containers[cpuset] = append(containers[cpuset], entry.Pod.PodName.String()+" ("+entry.Container+")")
	}
	if cpusets == nil {
		return
	}
	p.Gap()
	p.Say("Cpusets that the runtime, an NRI plugin or a DRA driver has set:")
	for _, cpuset := range cpusets {
		p.row("  ", "    ", row{label: "CPUs " + cpuset, text: words.FirstFew(containers[cpuset], maxContainers)})
	}
}
