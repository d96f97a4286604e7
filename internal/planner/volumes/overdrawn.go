package volumes

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/workload/kinds"
)

// Placed is some pods of one Rule on one node.
type Placed struct {
	Rule *Rule
	Node *corev1.Node
	Pods int
}

// Overdrawn notes where the pods together need more than there is. LimitOn knows one rule and one node, but several
// rules draw on a node's attachments, and several nodes on a zone's capacity.
func Overdrawn(placement []Placed) []kinds.Unchecked {
	return append(overdrawnAttachments(placement), overdrawnSpace(placement)...)
}

func overdrawnAttachments(placement []Placed) (unchecked []kinds.Unchecked) {
	own, named := map[driverOnNode]int{}, map[driverOnNode]sets.Set[string]{}
	for _, placed := range placement {
		view := placed.Rule.view
		for _, need := range placed.Rule.attachments {
			at := driverOnNode{need.driver, placed.Node.Name}
			attached := view.attached(at)
			own[at] += need.own * placed.Pods
			named[at] = named[at].Union(need.named.Difference(attached))
			taken := len(attached)
			if placed.Rule.surges && need.own > 0 {
				taken = view.attachedWithOldPods(at)
			}
			if added := own[at] + len(named[at]); added > 0 && taken+added > view.attachmentLimit(at) {
				remark := fmt.Sprintf("the pods may need more volumes of %q than a node can attach at once", need.driver)
				unchecked = append(unchecked, kinds.Unchecked{Name: "csidriver/" + need.driver, Remark: remark})
			}
		}
	}
	return unchecked
}

// attachedWithOldPods counts the volumes of a node at the start of a rollout.
func (v *View) attachedWithOldPods(at driverOnNode) int {
	attached := v.attached(at).Clone()
	for _, mount := range v.mountsOn[at] {
		if !mount.pod.Terminating {
			attached.Insert(mount.volume)
		}
	}
	return len(attached)
}

func overdrawnSpace(placement []Placed) (unchecked []kinds.Unchecked) {
	taken := map[*capacity]int64{}
	counted := sets.New[*space]()
	for _, placed := range placement {
		for _, need := range placed.Rule.spaces {
			best := need.capacities.roomiest(placed.Node, need.largest)
			taken[best] += need.own * int64(placed.Pods)
			if !counted.Has(need) {
				counted.Insert(need)
				taken[best] += need.named
			}
			// If no CSIStorageCapacity suits, the pods need existing PersistentVolumes. It is not checked that each gets its own.
			if best == nil || best.free >= 0 && taken[best] > best.free {
				remark := fmt.Sprintf("the pods' volumes may need more than the capacity that the StorageClass %q has left", need.class)
				unchecked = append(unchecked, kinds.Unchecked{Name: "storageclass/" + need.class, Remark: remark})
			}
		}
	}
	return unchecked
}
