package fleet

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/admission"
)

// Claim asks for a namespace's quota.
type Claim struct {
	Namespace   string
	CPU, Memory Ask
}

// Ask is an amount of one resource, and its ratios. They are fractions so that an exact fit stays exact.
type Ask struct {
	Amount               int64
	Overcommit, MaxShare *big.Rat
}

// ClaimOutcome is the answer to a claim.
type ClaimOutcome string

// The answers.
const (
	Accepted      ClaimOutcome = "accepted"
	Rejected      ClaimOutcome = "rejected"
	Pending       ClaimOutcome = "pending"
	ClaimNotKnown ClaimOutcome = "unknown"
)

// Figures is what decides a claim for one resource: thousandths of a CPU, or bytes.
type Figures struct {
	Claimed int64 `json:"claimed"`
	// Allocatable is of the ready, schedulable workers, and Capacity that times the over-commit ratio.
	Allocatable int64 `json:"allocatable"`
	Capacity    int64 `json:"capacity"`
	OtherQuotas int64 `json:"otherQuotas"`
	Available   int64 `json:"available"`
	// MaxClaim is the share of Allocatable that one claim may take.
	MaxClaim int64 `json:"maxClaim"`
	// Requested is what the namespace's pods request now.
	Requested int64 `json:"requested"`
}

// Decision is a claim's answer, with its figures.
type Decision struct {
	Namespace string       `json:"namespace"`
	Outcome   ClaimOutcome `json:"verdict"`
	Reasons   []string     `json:"reasons,omitempty"`
	Workers   int          `json:"workers"`
	CPU       Figures      `json:"milliCPU"`
	Memory    Figures      `json:"memory"`
	Usable    *Usable      `json:"usable,omitempty"`
	Caveats
}

// Usable is how much of a claim further pods of one shape could use.
type Usable struct {
	// ByQuota is the replicas that the claim leaves room for, and ByNodes those that the nodes admit.
	ByQuota  int64 `json:"replicasByQuota"`
	ByNodes  int64 `json:"replicasByNodes"`
	Replicas int64 `json:"replicas"`
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memory"`
}

// Decide answers a claim. The workload may be nil.
func (f *Fleet) Decide(c Claim, w *Workload) Decision {
	d := Decision{Namespace: c.Namespace, Outcome: Accepted}
	for _, node := range f.Nodes {
		if node.isWorker() && !node.Object.Unschedulable {
			d.Workers++
			d.CPU.Allocatable += node.predictor.Allocatable(kubelet.CPU)
			d.Memory.Allocatable += node.predictor.Allocatable(kubelet.Memory)
		}
	}
	for pod := range f.Pods {
		if pod.Active() && pod.Ref.Namespace == c.Namespace {
			d.CPU.Requested, d.Memory.Requested = d.CPU.Requested+pod.MilliCPU, d.Memory.Requested+pod.Memory
		}
	}
	d.CPU.settle(c.CPU, f.otherQuotas(c.Namespace, corev1.ResourceCPU, kubelet.MilliValue))
	d.Memory.settle(c.Memory, f.otherQuotas(c.Namespace, corev1.ResourceMemory, kubelet.Value))
	d.judge(f)
	if w != nil {
		d.countUsable(f.Fit(*w), w.Pod.Footprint)
	}
	return d
}

func (g *Figures) settle(ask Ask, otherQuotas int64) {
	times := func(ratio *big.Rat) int64 {
		product := new(big.Int).Mul(big.NewInt(g.Allocatable), ratio.Num())
		if product.Quo(product, ratio.Denom()); !product.IsInt64() {
			return math.MaxInt64
		}
		return product.Int64()
	}
	g.Claimed, g.OtherQuotas, g.Capacity, g.MaxClaim = ask.Amount, otherQuotas, times(ask.Overcommit), times(ask.MaxShare)
	g.Available = g.Capacity - g.OtherQuotas
}

func (d *Decision) judge(f *Fleet) {
	check := func(outcome ClaimOutcome, phrase string, excess func(Figures) int64) {
		if d.Outcome != Accepted {
			return
		}
		if cpu := excess(d.CPU); cpu > 0 {
			d.Outcome, d.Reasons = outcome, append(d.Reasons, fmt.Sprintf("cpu is %s %s", resource.NewMilliQuantity(cpu, resource.DecimalSI), phrase))
		}
		if memory := excess(d.Memory); memory > 0 {
			d.Outcome, d.Reasons = outcome, append(d.Reasons, fmt.Sprintf("memory is %s %s", resource.NewQuantity(memory, resource.BinarySI), phrase))
		}
	}
	need := func(part Part) {
		if d.Outcome == Accepted && f.Lacks(part) {
			d.Outcome, d.Reasons = ClaimNotKnown, []string{fmt.Sprintf("the %s could not be read", part)}
		}
	}
	need(PartNodes)
	// Files of CustomNodeResources alone say nothing of capacity, which is not to say there is none.
	if d.Outcome == Accepted && !slices.ContainsFunc(f.Nodes, func(n *Node) bool { return n.Object != nil }) {
		d.Outcome, d.Reasons = ClaimNotKnown, []string{"there is no Node to take the allocatable from"}
	}
	check(Rejected, "over what is available", func(g Figures) int64 { return g.Claimed - g.Available })
	check(Rejected, "over the share that one claim may take", func(g Figures) int64 { return g.Claimed - g.MaxClaim })
	need(PartQuotas)
	check(Pending, "under what the namespace requests now", func(g Figures) int64 { return g.Requested - g.Claimed })
	need(PartPods)
}

func (d *Decision) countUsable(fits []NodeFit, each admission.Footprint) {
	u := &Usable{}
	for _, fit := range fits {
		u.ByNodes += int64(fit.Replicas)
	}
	if each.MilliCPU > 0 && each.Memory > 0 { // a quota refuses a pod that does not state both
		u.ByQuota = max(min((d.CPU.Claimed-d.CPU.Requested)/each.MilliCPU, (d.Memory.Claimed-d.Memory.Requested)/each.Memory), 0)
	}
	u.Replicas = min(u.ByQuota, u.ByNodes)
	u.MilliCPU, u.Memory = u.Replicas*each.MilliCPU, u.Replicas*each.Memory
	d.Usable, d.Caveats = u, CaveatsOf(fits)
}
