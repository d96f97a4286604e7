package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

// maxNames bounds the devices or cgroups that a finding names.
const maxNames = 8

// hostCPUs returns the CPUs to which the host's own work should be kept. Only the reserved ones
// can never become exclusive.
func (s *snapshot) hostCPUs() kubelet.IDSet { return s.Node.ReservedCPUs() }

func (s *snapshot) nodeAsksIsolation() bool {
	return s.Options.ExpectIsolation || s.Host.Boot.AsksIsolation
}

// aboutHostWork starts the one finding of the node about work of the host's on the CPUs. Every untuned node
// has such work, so it is a warning only for the pods that were meant to be spared it.
func (s *snapshot) aboutHostWork(cpus kubelet.IDSet) kubelet.Finding {
	_, hurt := s.ownedByOthers(cpus, kubelet.PodRef{})
	if !s.nodeAsksIsolation() {
		hurt = slices.DeleteFunc(hurt, func(ref kubelet.PodRef) bool {
			return s.live[ref] == nil || !s.live[ref].Runtime.AsksIsolation
		})
	}
	if len(hurt) == 0 {
		return kubelet.Finding{Severity: kubelet.SeverityNote, CPUs: cpus}
	}
	return withVictims(kubelet.Finding{Severity: kubelet.SeverityWarning, CPUs: cpus}, hurt)
}

// hostServices finds the host's cgroups that may run on exclusive CPUs. A note does not say which CPUs
// are exclusive, so that it causes no write when pods come and go.
func hostServices(s *snapshot) []candidate {
	var names []string
	var reach kubelet.IDSet
	for _, service := range s.Host.Services {
		// Neither of the two kernel arguments shows in a cpuset.
		cpus := service.CPUs.Difference(s.Host.Boot.Unbalanced)
		if affinity := s.Host.Boot.ServiceCPUs; !affinity.IsEmpty() {
			cpus = cpus.Intersection(affinity)
		}
		if !cpus.Intersection(s.exclusive).IsEmpty() {
			names = append(names, service.Name)
			reach = reach.Union(cpus)
		}
	}
	if names == nil {
		return nil
	}
	reserved := s.hostCPUs()
	finding := s.aboutHostWork(reach)
	finding.Expected = "the host's services on reserved " + cpuText(reserved)
	finding.Seen = words.FirstFew(names, maxNames) + " allowed on " + cpuText(reach)
	isUnit := func(name string) bool { return strings.HasSuffix(name, ".slice") || strings.HasSuffix(name, ".scope") }
	switch {
	case names[0] == hoststate.RootCgroup:
		finding.Seen = "the root cgroup allowed on " + cpuText(reach)
		finding.Remedy = fmt.Sprintf("Under cgroup v1, boot the node with systemd.cpu_affinity=%s.", reserved)
	case slices.ContainsFunc(names, isUnit):
		finding.Remedy = fmt.Sprintf("On the node, run `systemctl set-property NAME AllowedCPUs=%s` for each.",
			reserved)
	default:
		finding.Remedy = fmt.Sprintf("Write %s to cpuset.cpus in each of these cgroups.", reserved)
	}
	return []candidate{{Finding: finding}}
}

// kernelArgument is an argument of the kernel's that isolates CPUs.
type kernelArgument struct {
	name string
	cpus kubelet.IDSet
}

func (a kernelArgument) String() string { return a.name + "=" + a.cpus.String() }

func (s *snapshot) kernelIsolation() []kernelArgument {
	if s.Host == nil {
		return nil
	}
	arguments := []kernelArgument{{"isolcpus", s.Host.Boot.Isolated}, {"nohz_full", s.Host.Boot.Tickless}}
	return slices.DeleteFunc(arguments, func(argument kernelArgument) bool { return argument.cpus.IsEmpty() })
}

// notIsolated compares the CPUs that the kernel isolates with the kubelet's, which knows nothing of them.
func notIsolated(s *snapshot) []candidate {
	if len(s.kernelIsolation()) == 0 {
		return nil
	}
	return append(exclusiveOutsideIsolation(s), sharedPoolInsideIsolation(s)...)
}

func exclusiveOutsideIsolation(s *snapshot) []candidate {
	var outside kubelet.IDSet
	var missed []string
	for _, argument := range s.kernelIsolation() {
		if cpus := s.exclusive.Difference(argument.cpus); !cpus.IsEmpty() {
			outside = outside.Union(cpus)
			missed = append(missed, argument.String())
		}
	}
	if missed == nil {
		return nil
	}
	_, hurt := s.ownedByOthers(outside, kubelet.PodRef{})
	return []candidate{{Finding: withVictims(kubelet.Finding{
		Severity: kubelet.SeverityWarning,
		Subject:  "exclusive CPUs",
		CPUs:     outside,
		Expected: "exclusive CPUs within " + strings.Join(missed, " and "),
		Seen:     "exclusive " + cpuText(outside) + " outside",
		Remedy: fmt.Sprintf("The kubelet hands out any CPU that is not reserved. Boot the node with %s in those "+
			"arguments, or add the CPUs that they leave out to reservedSystemCPUs.", s.Node.Allocations.CPUs),
	}, hurt)}}
}

func sharedPoolInsideIsolation(s *snapshot) []candidate {
	pool := s.sharedPool()
	runsOn := func(cpus kubelet.IDSet) bool {
		return slices.ContainsFunc(s.running, func(c container) bool {
			isShared := c.assignment.CPUs.IsEmpty() && !c.narrowedByOthers(pool)
			return isShared && !c.cgroup.CPUs.Intersection(cpus).IsEmpty()
		})
	}
	boot := s.Host.Boot
	finding := kubelet.Finding{Subject: "shared pool", Expected: "containers without exclusive CPUs on ordinary CPUs"}
	switch {
	case runsOn(boot.Unbalanced):
		finding.Severity = kubelet.SeverityWarning
		finding.Seen = fmt.Sprintf("some allowed on isolcpus=%s, where the kernel balances no load", boot.Unbalanced)
		finding.Remedy = fmt.Sprintf("Every CPU that is not pinned is in the shared pool. Boot the node with "+
			"isolcpus=managed_irq,%s, which leaves load balancing on.", boot.Isolated)
	case runsOn(boot.Tickless):
		// This is so on every node that is tuned for latency and has a CPU to spare.
		finding.Severity = kubelet.SeverityNote
		finding.Seen = fmt.Sprintf("some allowed on nohz_full=%s, where system calls cost more", boot.Tickless)
		finding.Remedy = "Every CPU that is not pinned is in the shared pool. " +
			"If that slows other pods, run them on nodes without nohz_full."
	default:
		return nil
	}
	return []candidate{withCause(finding, "")}
}
