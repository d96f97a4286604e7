package audit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/internal/report/interference"
	"github.com/numascout/numascout/kubelet"
)

// DefaultHostLoadPercent is the share of one CPU past which other tasks on a container's CPUs are reported.
const DefaultHostLoadPercent = 10

const (
	// loadedIntervals is how many intervals in a row must be past the threshold. That is half a minute.
	loadedIntervals = 3
	// The CPUs' counters and the cgroup's are not read at one instant, and each CPU adds to that error.
	// Under nohz_full a cgroup's counter can lag by a second for each CPU, which is 17m over the window.
	intervalErrorMilliCPU = 3
	windowErrorMilliCPU   = 20
	// On an untuned node the kubelet, the runtime and the kernel run on every CPU. A load is more than their routine
	// work if it is half a CPU, and a twentieth of the container's CPUs.
	heavyMilliCPU       = 500
	heavyMilliCPUPerCPU = 50
	// workingMilliCPU is the use below which a container is idle, and so loses nothing to other tasks.
	workingMilliCPU = 100
)

// hostLoad finds the containers on whose exclusive CPUs other tasks were measured to run.
func hostLoad(s *snapshot) (found []candidate) {
	threshold := 10 * cmp.Or(s.Options.HostLoadPercent, DefaultHostLoadPercent)
	for _, c := range s.running {
		// The time of a container that has drifted, or runs under gVisor, is not spent on its CPUs or in its cgroup.
		cpus := c.assignment.CPUs
		if cpus.IsEmpty() || !s.hasItsCPUs(c) {
			continue
		}
		finding := c.finding(kubelet.SeverityNote)
		before := s.asBefore(kubelet.HostLoad, finding)
		measured := s.interferenceOf(c)
		window := measured.OthersMilliCPU
		if len(window) < loadedIntervals {
			found = append(found, before...)
			continue
		}
		if !isLoaded(window, threshold, cpus.Size(), before != nil) {
			continue
		}
		wasWarning := before != nil && before[0].Severity == kubelet.SeverityWarning
		if s.isMeantToBeIsolated(c) || isHeavy(measured, cpus.Size(), wasWarning) {
			finding.Severity = kubelet.SeverityWarning
		}
		// The last intervals show a load that has just begun, and the whole window one that comes in bursts.
		amount := max(mean(window[len(window)-loadedIntervals:]), mean(window), threshold)
		finding.Expected = "no other task on " + cpuText(cpus)
		finding.Seen = "other tasks using about " + loadText(amount) + " there"
		if len(measured.Services) > 0 {
			finding.Seen += ", likely in " + strings.Join(measured.Services, " or ")
		}
		finding.Remedy = s.hostLoadRemedy(measured.Services)
		found = append(found, candidate{Finding: finding, measured: &measurement{
			Quote:     Quote{Figures: []int64{int64(amount)}, Names: measured.Services},
			tolerance: int64(max(amount/2, 2*threshold)),
		}})
	}
	return found
}

// isLoaded judges a window of at least loadedIntervals. A finding that is reported stays while any interval
// is past the threshold, so that a load near the threshold causes no repeated writes.
func isLoaded(window []int, thresholdMilliCPU, cpus int, reported bool) bool {
	limit := thresholdMilliCPU + cpus*intervalErrorMilliCPU
	if reported {
		return slices.Max(window) > limit
	}
	isSteady := slices.Min(window[len(window)-loadedIntervals:]) > limit
	isBursty := sum(window)/interference.WindowIntervals > thresholdMilliCPU+cpus*windowErrorMilliCPU
	return isSteady || isBursty
}

// isMeantToBeIsolated reports whether somebody has asked, or has already arranged, that the host keeps off the container's CPUs.
func (s *snapshot) isMeantToBeIsolated(c container) bool {
	reachesIt := func(service hoststate.HostCgroup) bool {
		return !service.CPUs.Intersection(c.assignment.CPUs).IsEmpty()
	}
	servicesAreConfined := len(s.Host.Services) > 0 && !slices.ContainsFunc(s.Host.Services, reachesIt)
	return s.nodeAsksIsolation() || c.pod.Runtime.AsksIsolation || servicesAreConfined
}

// isHeavy reports whether a load is a fault even on an untuned node: it has lasted for the whole window, beside a
// container that has work to do.
func isHeavy(measured hoststate.ContainerInterference, cpus int, wasHeavy bool) bool {
	window, limit := measured.OthersMilliCPU, max(heavyMilliCPU, cpus*heavyMilliCPUPerCPU)
	if wasHeavy {
		return slices.Max(window) > limit
	}
	return len(window) == interference.WindowIntervals && slices.Min(window) > limit && measured.OwnMilliCPU >= workingMilliCPU
}

// plainUnit matches the name of a systemd unit that a shell takes as it is.
var plainUnit = regexp.MustCompile(`^\w[\w@.:-]*\.(service|scope|slice)$`)

func (s *snapshot) hostLoadRemedy(services []string) string {
	reserved := s.hostCPUs()
	remedy := fmt.Sprintf("On the node, `ps -eLo psr,pcpu,pid,comm,cgroup --sort=-pcpu` shows who ran "+
		"on which CPU. Stop that process, or move it with `taskset -a -c -p %s PID`.", reserved)
	switch {
	case len(services) == 0 || !plainUnit.MatchString(services[0]):
		return remedy
	case s.Host.CgroupV1:
		return fmt.Sprintf("%s To keep %s off for good, give its unit CPUAffinity=%s.", remedy, services[0], reserved)
	default:
		return fmt.Sprintf("%s To keep the whole service off, run `systemctl set-property %s AllowedCPUs=%s`.",
			remedy, services[0], reserved)
	}
}

func loadText(milliCPU int) string {
	if percent := (milliCPU + 5) / 10; percent <= 100 {
		return fmt.Sprintf("%d%% of a CPU", percent)
	}
	return fmt.Sprintf("%.1f CPUs", float64(milliCPU)/1000)
}

func sum(values []int) (total int) {
	for _, value := range values {
		total += value
	}
	return total
}

func mean(values []int) int { return sum(values) / len(values) }
