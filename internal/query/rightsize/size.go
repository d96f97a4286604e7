package rightsize

import (
	"cmp"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/kubelet"
)

const (
	wholeCPU = 1000
	mebibyte = 1 << 20
	// The steps and the least sizes, for CPU in the shared pool and for memory.
	sharedCPUStep, leastSharedCPU = 10, 50
	memoryStep, leastMemory       = 16 * mebibyte, 32 * mebibyte
	// A smaller change than this, of memory or of shared CPU, is not worth a restart.
	leastChangePercent = 10
)

// amountOf is in thousandths for CPU, and in bytes for memory.
func amountOf(list corev1.ResourceList, name corev1.ResourceName) int64 {
	if name == corev1.ResourceCPU {
		return kubelet.MilliValue(list[name])
	}
	return kubelet.Value(list[name])
}

func quantityOf(name corev1.ResourceName, amount int64) *resource.Quantity {
	if name == corev1.ResourceCPU {
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	}
	return resource.NewQuantity(amount, resource.BinarySI)
}

func roundUp(amount, step int64) int64 { return (amount + step - 1) / step * step }

// bound is a least or a most size, and who sets it.
type bound struct {
	amount int64
	setBy  string
}

// sizing is the work on one resource of one container.
type sizing struct {
	*subject
	*Resource
	name      corev1.ResourceName
	container *Container
	spec      *corev1.Container
	policy    inputs.ContainerPolicy
	// isWhole is set for the CPUs of a container that a static CPU manager would pin.
	isWhole bool
}

// size sets what each resource of the container wants.
func (s *subject) size(container *Container, m measurement) {
	for name, r := range container.resources {
		z := sizing{subject: s, Resource: r, name: name, container: container, spec: s.containerSpec(container.Name)}
		if s.vpa != nil {
			z.policy = s.vpa.PolicyOf(container.Name)
		}
		z.isWhole = name == corev1.ResourceCPU && s.isGuaranteed() && r.Holds%wholeCPU == 0
		r.movesLimit = amountOf(z.spec.Resources.Limits, name) == r.Holds && !z.policy.KeepsLimits()
		r.step = z.stepOfSizes()
		r.Reason = cmp.Or(z.whyFixed(), m.tooLittle)
		if r.Reason == "" {
			r.Wanted, r.Reason = z.wanted(m)
		}
	}
}

func (z sizing) stepOfSizes() int64 {
	switch {
	case z.isWhole:
		return z.cpusPerCore(z.container) * wholeCPU
	case z.name == corev1.ResourceCPU:
		return sharedCPUStep
	}
	return memoryStep
}

// whyFixed says why the resource stays as it is, whatever its usage.
func (z sizing) whyFixed() string {
	switch {
	case z.Holds == 0:
		return "it has no request"
	case z.controller != nil && containerNamed(z.controller.Workload.Spec(), z.container.Name) == nil:
		return "it is not in the pod template, so whatever injects it sets its size"
	case !z.policy.Controls(z.name):
		return "the VerticalPodAutoscaler's policy turns it off"
	case z.policy.KeepsLimits() && z.isGuaranteed():
		return "the VerticalPodAutoscaler's policy keeps the limit, and the request must equal it"
	}
	return ""
}

func (z sizing) wanted(m measurement) (amount int64, reason string) {
	need, known := z.need()
	if !known {
		return z.Holds, "its usage is not known"
	}
	amount = z.rounded(need)
	if z.container.Exclusive && z.isWhole {
		amount, reason = z.allowForPolling(amount, m)
		if z.container.Polls {
			return z.Holds, reason
		}
	}
	if !z.isWhole && max(amount-z.Holds, z.Holds-amount)*100 < z.Holds*leastChangePercent {
		amount = z.Holds
	}
	bounded, why := z.withinBounds(amount)
	if bounded != amount {
		amount, reason = bounded, why
	}
	if cause := z.whyNoCut(m); cause != "" && amount < z.Holds {
		return z.Holds, cause
	}
	lowersCPULimit := z.name == corev1.ResourceCPU && z.movesLimit && amount < z.Holds
	if lowersCPULimit && !z.container.Exclusive && !m.knowsThrottling {
		reason = cmp.Or(reason, "the data does not show whether it is throttled, and a lower limit would slow short bursts")
	}
	return amount, reason
}

// need is the usage with its headroom. A VerticalPodAutoscaler has added its own margin.
func (z sizing) need() (amount int64, known bool) {
	var used int64
	switch {
	case z.Recommended != nil:
		return *z.Recommended, true
	case z.Sample != nil:
		used = *z.Sample
	case z.Usage == nil:
		return 0, false
	case z.name == corev1.ResourceMemory, z.movesLimit && !z.container.Exclusive:
		// Past its limit a container is killed for memory, and throttled for CPU of the shared pool.
		used = z.Usage.Peak
	default:
		used = z.Usage.P95
	}
	return used + roundUp(used*int64(z.HeadroomPercent), 100)/100, true
}

func (z sizing) rounded(need int64) int64 {
	switch {
	case z.isWhole && need <= z.Holds:
		// A container that has enough gets no more only to fill a core.
		return min(roundUp(max(need, 1), z.step), z.Holds)
	case z.isWhole:
		return roundUp(need, z.step)
	case z.name == corev1.ResourceMemory:
		return roundUp(max(need, leastMemory), z.step)
	}
	return z.keptShared(roundUp(max(need, leastSharedCPU), z.step), z.step)
}

// keptShared moves a size off a whole number of CPUs, which would have the container pinned.
func (z sizing) keptShared(amount, by int64) int64 {
	if z.name == corev1.ResourceCPU && !z.isWhole && z.isGuaranteed() && amount%wholeCPU == 0 {
		return amount + by
	}
	return amount
}

// allowForPolling keeps a busy loop from passing for a shortage. A thread that polls takes a whole CPU under any
// load, so more CPUs would not lower its usage.
func (z sizing) allowForPolling(amount int64, m measurement) (int64, string) {
	// Only a history can show that usage is flat.
	switch {
	case z.Usage == nil && amount > z.Holds:
		z.container.Polls = true
		return z.Holds, "it keeps its CPUs busy, as it would if it polls, so it is not taken to be too small"
	case z.Usage == nil:
		return amount, ""
	case !m.isFlat || z.Usage.P95 < flatShare*wholeCPU:
		if z.Usage.Peak > amount && amount < z.Holds {
			return amount, "its peaks are above this size, so it would be slower during them"
		}
		return amount, ""
	case amount >= z.Holds:
		z.container.Polls = true
		return z.Holds, "its usage is flat, as when threads poll at 100%, so it is not too small"
	}
	return amount, "its usage is flat, as when threads poll: check that it does not name the CPUs that it would lose"
}

func (z sizing) whyNoCut(m measurement) string {
	switch {
	case z.noCut != "":
		return z.noCut
	case z.name == corev1.ResourceMemory && z.container.OOMKilled:
		return "it has been OOM-killed, so its memory is not cut"
	case z.name == corev1.ResourceMemory && m.oomKilled != "":
		return fmt.Sprintf("container %q has been OOM-killed, so no memory of the pod is cut", m.oomKilled)
	case z.name == corev1.ResourceCPU && z.container.Throttled:
		return "it has been throttled, so its bursts are higher than the data shows, and its CPU is not cut"
	case m.isPartial:
		return "a pod without data may be the busiest, so it is not cut"
	case z.name == corev1.ResourceMemory && z.Sample != nil:
		return "a single sample does not show the peak, so its memory is not cut"
	}
	return ""
}

// withinBounds returns the nearest size that the policies allow, or the present size if they allow none.
func (z sizing) withinBounds(amount int64) (int64, string) {
	least, most := z.bounds()
	if least.amount <= amount && amount <= most.amount {
		return amount, ""
	}
	// A bound need not be a round number, but whole CPUs must stay whole.
	step := int64(1)
	if z.isWhole {
		step = z.step
	}
	lowest := z.keptShared(roundUp(least.amount, step), 1)
	highest := z.keptShared(most.amount/step*step, -1)
	switch {
	case least.amount > most.amount:
		return z.Holds, fmt.Sprintf("%s asks for more than %s allows", least.setBy, most.setBy)
	case lowest > highest:
		return z.Holds, fmt.Sprintf("no size within the bounds of %s would leave its pinning as it is", most.setBy)
	case amount < least.amount:
		return lowest, fmt.Sprintf("%s asks for at least %s", least.setBy, quantityOf(z.name, least.amount))
	}
	return highest, fmt.Sprintf("%s allows at most %s", most.setBy, quantityOf(z.name, most.amount))
}

// bounds has what can be told of one container alone. A LimitRange on the pod is checked with the whole change.
func (z sizing) bounds() (least, most bound) {
	least.amount = 1
	most.amount = math.MaxInt64
	narrow := func(low, high int64, setBy string) {
		if low > least.amount {
			least = bound{low, setBy}
		}
		if high > 0 && high < most.amount {
			most = bound{high, setBy}
		}
	}
	narrow(amountOf(z.policy.MinAllowed, z.name), amountOf(z.policy.MaxAllowed, z.name), "the VerticalPodAutoscaler")
	var fixedLimit int64
	if !z.movesLimit {
		fixedLimit = amountOf(z.spec.Resources.Limits, z.name)
		// A request that reached its limit could make a Burstable pod Guaranteed.
		narrow(0, max(fixedLimit-z.step, min(fixedLimit, z.Holds)), "its own limit")
	}
	for _, limits := range z.Cluster.LimitRanges.In(z.Namespace) {
		for _, item := range limits.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer {
				continue
			}
			setBy := fmt.Sprintf("the LimitRange %q", limits.Name)
			narrow(amountOf(item.Min, z.name), amountOf(item.Max, z.name), setBy)
			if ratio := item.MaxLimitRequestRatio[z.name]; ratio.Sign() > 0 {
				narrow(int64(math.Ceil(float64(fixedLimit)/ratio.AsApproximateFloat64())), 0, setBy)
			}
		}
	}
	return least, most
}
