package kubelet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"
)

// This file has the rules of apis/config/validation on cgroups and swap, and those that NewContainerManager adds.

const enforcementKey = "enforceNodeAllocatable"

func (c *startCheck) checkEnforcement() {
	enforced := c.EnforceNodeAllocatable
	if enforced == nil {
		enforced = []string{"pods"}
	}
	choices := []string{"none", "pods", "kube-reserved", "system-reserved"}
	if c.minor >= 32 {
		choices = append(choices, "kube-reserved-compressible", "system-reserved-compressible")
	}
	seen := map[string]bool{}
	for _, name := range enforced {
		switch {
		case !slices.Contains(choices, name):
			c.invalid(quote(name), "a list of "+anyOf(choices), enforcementKey)
		case seen[name] && c.minor >= 31:
			c.invalid(name+" twice", "a list without repeats", enforcementKey)
		case name == "none" && len(enforced) > 1:
			c.invalid("others beside it", "none alone, if it has none", enforcementKey)
		}
		seen[name] = true
	}
	c.checkEnforcedCgroup(seen, "kube-reserved", "kubeReservedCgroup", c.KubeReservedCgroup)
	c.checkEnforcedCgroup(seen, "system-reserved", "systemReservedCgroup", c.SystemReservedCgroup)

	enforcesNothing := len(enforced) == 0 || seen["none"] && c.minor >= 31
	if !ptr.Deref(c.CgroupsPerQOS, true) && !enforcesNothing {
		c.report(StartError{
			Fault: Conflict, Field: Field{enforcementKey},
			Expected: "an empty enforceNodeAllocatable while cgroupsPerQOS is false", Seen: quote(enforced[0]),
			Fix: setTo(true, "cgroupsPerQOS"), Uncertain: c.EnforceNodeAllocatable == nil,
		})
	}
}

func (c *startCheck) checkEnforcedCgroup(enforced map[string]bool, name, cgroupKey, cgroup string) {
	compressible := name + "-compressible"
	if enforced[name] && enforced[compressible] {
		c.invalid("both", fmt.Sprintf("a list with at most one of %s and %s", name, compressible), enforcementKey)
	}
	if cgroup == "" && (enforced[name] || enforced[compressible]) {
		c.report(StartError{
			Fault: Conflict, Field: Field{cgroupKey},
			Expected: fmt.Sprintf("%s, since enforceNodeAllocatable has %s", cgroupKey, name), Seen: "none", Uncertain: true,
		})
	}
}

func (c *startCheck) checkCgroups() {
	if c.SystemCgroups != "" && c.CgroupRoot == "" {
		c.report(StartError{
			Fault: Conflict, Field: Field{"cgroupRoot"},
			Expected: "cgroupRoot, since systemCgroups is set", Seen: "none", Fix: setTo("/", "cgroupRoot"), Uncertain: true,
		})
	}
	if period := c.CPUCFSQuotaPeriod; period != nil && period.Duration != defaultCFSQuotaPeriod {
		if gate := "CustomCPUCFSQuotaPeriod"; c.isOff(gate) {
			c.needsGate(gate, "cpuCFSQuotaPeriod")
		}
		if period.Duration < time.Millisecond || period.Duration > time.Second {
			c.invalid(period.Duration.String(), "from 1ms to 1s", "cpuCFSQuotaPeriod")
		}
	}

	if !c.host.CgroupV1 {
		return
	}
	if c.minor >= 31 && ptr.Deref(c.FailCgroupV1, c.minor >= 35) {
		c.report(StartError{
			Fault: WrongForHost, Field: Field{"failCgroupV1"},
			Expected: "cgroup v2, or failCgroupV1 to be false", Seen: "cgroup v1",
			Fix: setTo(false, "failCgroupV1"), Uncertain: c.FailCgroupV1 == nil,
		})
	}
	if c.minor >= 32 && !ptr.Deref(c.SingleProcessOOMKill, true) {
		c.report(StartError{
			Fault: WrongForHost, Field: Field{"singleProcessOOMKill"},
			Expected: "cgroup v2 while singleProcessOOMKill is false", Seen: "cgroup v1", Fix: removal("singleProcessOOMKill"),
		})
	}
}

func (c *startCheck) checkSwap() {
	if c.host.SwapIsOn && ptr.Deref(c.FailSwapOn, true) {
		c.report(StartError{
			Fault: WrongForHost, Field: Field{"failSwapOn"},
			Expected: "no swap on the host, or failSwapOn to be false", Seen: "swap in use",
			Fix: setTo(false, "failSwapOn"), Uncertain: c.FailSwapOn == nil,
		})
	}

	behavior, field := c.MemorySwap.SwapBehavior, Field{"memorySwap", "swapBehavior"}
	const controlled = "WorkloadControlledSwap" // It names both a behaviour and its gate.
	choices := []string{"NoSwap", "LimitedSwap"}
	if c.minor >= 38 {
		choices = append(choices, controlled)
	}
	switch {
	case behavior == "" || !checkChoice(c, behavior, choices, field...):
	case c.isOff("NodeSwap"):
		c.needsGate("NodeSwap", field...)
	case behavior == controlled && !c.isOn(controlled):
		c.needsGate(controlled, field...)
	case behavior != "NoSwap" && c.host.CgroupV1:
		c.report(StartError{
			Fault: WrongForHost, Field: field, Expected: "cgroup v2 under " + behavior, Seen: "cgroup v1", Fix: removal(field...),
		})
	}
}

func (c *startCheck) checkMemoryProtection() {
	factor := ptr.Deref(c.MemoryThrottlingFactor, formerThrottlingFactor)
	if factor <= 0 || factor > 1 {
		c.invalid(fmt.Sprint(factor), "above 0 and at most 1", "memoryThrottlingFactor")
	} else if factor != formerThrottlingFactor && c.minor >= 37 && c.isOff("MemoryQoS") {
		c.needsGate("MemoryQoS", "memoryThrottlingFactor")
	}

	if c.minor < 36 {
		return
	}
	const key, tiered = "memoryReservationPolicy", "TieredReservation"
	choices := []string{"None", tiered}
	if c.minor >= 38 {
		choices = append(choices, "Soft", "Hard")
	}
	policy := cmp.Or(c.MemoryReservationPolicy, "None")
	gate := "NodeMemoryReservationPolicy"
	if policy == tiered {
		gate = "MemoryQoS"
	}
	if checkChoice(c, policy, choices, key) && policy != "None" && c.isOff(gate) {
		c.needsGate(gate, key)
	}
}
