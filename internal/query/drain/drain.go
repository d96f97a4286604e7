// Package drain says whether the pods of some nodes would run elsewhere, and what kubectl drain would refuse.
package drain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/internal/workload"
	"github.com/numascout/numascout/internal/workload/kinds"
	"github.com/numascout/numascout/kubelet"
)

// Drain says whether nodes can be drained.
type Drain struct {
	planner.Verdict
	Nodes  []string       `json:"nodes"`
	Moves  []planner.Move `json:"moves"`
	Blocks []Block        `json:"budgets,omitempty"`
	// Devices is for the first pod without room, if DRA devices are what it lacks.
	Devices *planner.DeviceShortage `json:"devices,omitempty"`
	// Warnings lists pods, and not nodes, under each remark.
	Warnings []PodRemark `json:"warnings,omitempty"`
}

// Block is a disruption budget that would stop a drain.
type Block struct {
	PDB   kubelet.PodName   `json:"budget"`
	Cause string            `json:"cause"`
	Pods  []kubelet.PodName `json:"pods"`
	// mayLift is set if the drain itself could restore the budget.
	mayLift bool
}

// PodRemark is a warning, and the pods to which it applies.
type PodRemark struct {
	Remark string            `json:"remark"`
	Pods   []kubelet.PodName `json:"pods"`
}

// Check cordons the nodes, and looks for room for their pods on the others.
func Check(c *planner.Cluster, removals []planner.Removal, g cluster.Grouping, accepted []string) (Drain, error) {
	isDrained, err := c.Match(removals, g)
	if err != nil {
		return Drain{}, err
	}
	drained := c.Drained(isDrained)
	pods := drained.Displaced
	result := drained.PlaceAll(nil)
	drain := Drain{Verdict: result.Verdict, Moves: append([]planner.Move{}, result.Displaced...), Warnings: remarksOn(pods)}
	for _, node := range c.Nodes {
		if isDrained(node) {
			drain.Nodes = append(drain.Nodes, node.Name)
		}
	}
	if planner.CountUnplaced(drain.Moves) > 0 {
		drain.Devices = lackOfDevices(drained, drain.Moves[0].Pod)
	}
	drain.Blocks = blocksOf(&c.Objects, pods, result)
	switch {
	case c.Lacks(cluster.PartPods) || c.Lacks(cluster.PartNodes):
		drain.Verdict = planner.Verdict{Outcome: planner.NotKnown, Unmet: "the cluster's pods or Nodes could not be read"}
	case slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return pod.Template == nil }):
		drain.Verdict = planner.Verdict{Outcome: planner.NotKnown, Unmet: "a snapshot of version 1 has only the sums of the pods' requests"}
	case slices.ContainsFunc(drain.Blocks, func(block Block) bool { return !block.mayLift }):
		if drain.Outcome != planner.Impossible {
			drain.Unmet = "a disruption budget would block an eviction"
		}
		drain.Outcome, drain.Unchecked = planner.Impossible, nil
	case len(drain.Blocks) > 0:
		drain.Downgrade(planner.NotKnown, "a disruption budget may block an eviction")
	case c.Lacks(cluster.PartPDBs) && len(pods) > 0:
		drain.Note(kinds.Unchecked{Name: string(cluster.PartPDBs), Remark: "the disruption budgets could not be read"})
	}
	if wait := waitOfStatefulSet(c.Source, pods); wait != "" {
		drain.Downgrade(planner.NotKnown, "there is room, but "+wait)
	}
	drain.Qualify(accepted)
	return drain, nil
}

func lackOfDevices(drained *planner.Cluster, name kubelet.PodName) *planner.DeviceShortage {
	if len(drained.ResourceSlices) == 0 {
		return nil
	}
	at := slices.IndexFunc(drained.Displaced, func(pod *cluster.Pod) bool { return pod.Ref.PodName == name })
	w := workload.Like(drained.Displaced[at])
	// Remote devices keep no pod off a node.
	if shortage := drained.NearestDeviceMiss(&w, drained.RoomForNext(&w).Nodes); shortage != nil && !shortage.IsRemote {
		return shortage
	}
	return nil
}

// blocksOf takes a budget to recover as each replacement starts. A pod that is not replaced uses it up for good.
func blocksOf(objects *cluster.Objects, pods []*cluster.Pod, result planner.Result) (blocks []Block) {
	lacksRoom := map[kubelet.PodName]bool{}
	for _, move := range result.Displaced {
		lacksRoom[move.Pod] = move.To == "" && result.Outcome == planner.Impossible
	}
	type coverage struct {
		pods     []kubelet.PodName
		lost     int32
		overlaps bool
		// unready is a pod that the budget lets go, since it is not ready.
		unready *cluster.Pod
	}
	covered := map[*policyv1.PodDisruptionBudget]coverage{}
	index := objects.IndexPDBs()
	for _, pod := range pods {
		pdbs := index.Of(pod)
		isReplaced := !lacksRoom[pod.Ref.PodName] && pod.Controller() != ""
		if selecting := index.Selecting(pod); len(pdbs) == 0 && len(selecting) == 1 && isReplaced && !pod.Terminating {
			of := covered[selecting[0]]
			of.unready = pod
			covered[selecting[0]] = of
		}
		for _, pdb := range pdbs {
			of := covered[pdb]
			of.pods = append(of.pods, pod.Ref.PodName)
			of.overlaps = of.overlaps || len(pdbs) > 1
			if !isReplaced {
				of.lost++
			}
			covered[pdb] = of
		}
	}
	for _, pdb := range objects.PDBs {
		of := covered[pdb]
		block := Block{PDB: kubelet.PodName{Namespace: pdb.Namespace, Name: pdb.Name}, Pods: of.pods}
		switch allowed := pdb.Status.DisruptionsAllowed; {
		case of.pods == nil:
			continue
		case of.overlaps:
			block.Cause = "a pod has another budget too, and such a pod cannot be evicted"
		case allowed <= 0 && of.unready != nil:
			block.Cause = fmt.Sprintf("it allows no disruption, unless the replacement of %s becomes ready", of.unready.Ref.PodName)
			block.mayLift = true
		case allowed <= 0:
			block.Cause = "it allows no disruption"
		case of.lost > allowed:
			block.Cause = fmt.Sprintf("it allows %s, and %d of its pods would not be replaced",
				words.Count(int(allowed), "disruption"), of.lost)
		default:
			continue
		}
		blocks = append(blocks, block)
	}
	return blocks
}

// waitOfStatefulSet names a pod that stays, is not ready, and comes before an evicted pod of its StatefulSet. By default
// the controller creates a pod only once those before it are ready, and a pod does not tell its set's policy.
func waitOfStatefulSet(source *cluster.Cluster, evicted []*cluster.Pod) string {
	setOf := func(pod *cluster.Pod) kubelet.PodName {
		return kubelet.PodName{Namespace: pod.Ref.Namespace, Name: pod.Controller()}
	}
	// The names of a set's pods differ only in their ordinals.
	isBefore := func(a, b *cluster.Pod) bool {
		return cmp.Or(cmp.Compare(len(a.Ref.Name), len(b.Ref.Name)), cmp.Compare(a.Ref.Name, b.Ref.Name)) < 0
	}
	last, isEvicted := map[kubelet.PodName]*cluster.Pod{}, map[kubelet.PodName]bool{}
	for _, pod := range evicted {
		isEvicted[pod.Ref.PodName] = true
		if set := setOf(pod); strings.HasPrefix(set.Name, "statefulset/") && (last[set] == nil || isBefore(last[set], pod)) {
			last[set] = pod
		}
	}
	for pod := range source.Pods {
		waiting := last[setOf(pod)]
		if waiting != nil && !pod.Available() && !isEvicted[pod.Ref.PodName] && isBefore(pod, waiting) {
			return fmt.Sprintf("%s is created again only once %s is ready, unless its podManagementPolicy is Parallel",
				waiting.Ref.PodName, pod.Ref.PodName)
		}
	}
	return ""
}

// remarksOn follows the filters in pkg/drain/filters.go of k8s.io/kubectl.
func remarksOn(pods []*cluster.Pod) (remarks []PodRemark) {
	bare := PodRemark{Remark: "without a controller, a pod is not created again, and kubectl drain needs --force"}
	local := PodRemark{Remark: "what an emptyDir volume holds is lost, and kubectl drain needs --delete-emptydir-data"}
	isEmptyDir := func(volume corev1.Volume) bool { return volume.EmptyDir != nil }
	for _, pod := range pods {
		if pod.Controller() == "" {
			bare.Pods = append(bare.Pods, pod.Ref.PodName)
		}
		if pod.Template != nil && slices.ContainsFunc(pod.Template.Spec.Volumes, isEmptyDir) {
			local.Pods = append(local.Pods, pod.Ref.PodName)
		}
	}
	return slices.DeleteFunc([]PodRemark{bare, local}, func(remark PodRemark) bool { return remark.Pods == nil })
}
