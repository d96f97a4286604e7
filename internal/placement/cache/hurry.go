package cache

import (
	"github.com/numascout/numascout/internal/placement"
	"github.com/numascout/numascout/kubelet"
)

// In a long burst the nodes that are nearly full have many pods in flight, and to search their orders would take most
// of the scheduler's time. For a pod that already has a good node, such a search can only pack it more tightly. So those
// searches share an allowance that time refills. Once it is spent, such a node takes the pod only if counting proves
// that it fits, and is filled by later pods once its own are published.

const (
	// mostSpareSteps is about 80 ms of work, which lets a burst of a few dozen pods be packed in full.
	mostSpareSteps = 16 * placement.SearchSteps
	// spareStepsPerSweep is about 1% of a CPU.
	spareStepsPerSweep = placement.SearchSteps
)

// onlyPacks reports whether the attempt could do without the answer. A pod that has been tried before gets every
// answer, so that none is put off for ever.
func (a *allowance) onlyPacks(f *placement.Forecast, q *placement.Question) bool {
	return a.isFirstAttempt && a.hasGoodNode.Load() && isPlain(q) && f.HasPodsInFlight()
}

func (c *Cluster) hasSpareSteps() bool {
	return kubelet.Steps(c.spareStepsUsed.Load()) < mostSpareSteps
}

func (c *Cluster) refillSpareSteps() {
	c.spareStepsUsed.Add(-min(c.spareStepsUsed.Load(), int64(spareStepsPerSweep)))
}
