package placement

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// Report is what a CustomNodeResource says that bears on admission. It never changes.
type Report struct {
	topology kubelet.Node
	// owner is the UID of the Node that the object describes, or empty if the object does not say.
	owner types.UID
	// holderByUID is nil for the few holders of a usual node, among which a search is quicker.
	holderByUID map[string]int
	// problem says why the object cannot be used. It is the same on all nodes with that kind of problem.
	problem string
}

const (
	unusableObject = "its CustomNodeResource cannot be used: "
	damagedObject  = unusableObject + "it is damaged"
)

const fewHolders = 32

// DecodeReport reads the JSON of a CustomNodeResource. It also returns a Report with an error, which
// then has the details of why the node is untrusted.
func DecodeReport(text []byte) (*Report, error) {
	var object cnr.CustomNodeResource
	if err := quantity.Unmarshal(text, &object); err != nil {
		return &Report{problem: damagedObject}, err
	}
	topology, err := codec.FromCNR(&object)
	switch {
	case errors.Is(err, codec.ErrNoZones), errors.Is(err, codec.ErrForeign), errors.Is(err, codec.ErrNewer):
		return &Report{problem: unusableObject + err.Error()}, err
	case err != nil:
		return &Report{problem: damagedObject}, err
	}
	report := NewReport(topology, codec.OwnerOf(&object), "")
	report.dropDetails()
	return report, nil
}

// dropDetails is for a cache.
func (r *Report) dropDetails() {
	topology := &r.topology
	// Leaving out what admission does not read saves memory, and keeps a change to it from waking anything.
	topology.Findings, topology.FindingsOmitted, topology.Rejections = nil, 0, nil
	topology.Machine.InstructionSets = nil
	topology.Setup, topology.Kernel = "", kubelet.Kernel{}
	// Of a PCI device only its place is needed, to locate DRA devices.
	for i := range topology.Machine.PCI {
		topology.Machine.PCI[i].Interfaces = nil
		topology.Machine.PCI[i].Driver = ""
	}
	for i := range topology.Conditions {
		topology.Conditions[i].Message = ""
	}
	topology.DRA = kubelet.DRA{}
}

// NewReport takes an object that has been decoded. problem is empty, or says why that worked only in part.
func NewReport(topology kubelet.Node, owner types.UID, problem string) *Report {
	if problem != "" {
		// Nothing of such an object is relied on, not even the kubelet's configuration.
		return &Report{topology: kubelet.Node{Name: topology.Name}, owner: owner, problem: unusableObject + problem}
	}
	report := &Report{topology: topology, owner: owner}
	if holders := report.holders(); len(holders) > fewHolders {
		report.holderByUID = make(map[string]int, len(holders))
		for index := range holders {
			report.holderByUID[holders[index].Pod.UID] = index
		}
	}
	if report.holders().AreSummed() {
		report.problem = "it has too many pinned pods for its CustomNodeResource to list them"
	}
	return report
}

// Describes reports false for the object of an earlier Node of the same name, which may have been another machine.
func (r *Report) Describes(node *corev1.Node) bool {
	return r != nil && (r.owner == "" || node == nil || node.UID == "" || r.owner == node.UID)
}

// Topology returns what could be decoded. Its name is empty if nothing could. It must not be changed.
func (r *Report) Topology() *kubelet.Node { return &r.topology }

func (r *Report) holders() Holders {
	if r == nil || r.topology.Allocations == nil {
		return nil
	}
	return r.topology.Allocations.Pods
}

// Lists reports whether the object shows the pod as a holder. staticUID is empty unless it is a mirror pod.
func (r *Report) Lists(pod kubelet.PodRef, staticUID string) bool {
	return r.indexOf(pod, staticUID) >= 0
}

// HolderOf is Lists, and also returns the name by which the object knows the pod, or will.
func (r *Report) HolderOf(pod kubelet.PodRef, staticUID string) (holder kubelet.PodRef, isListed bool) {
	index := r.indexOf(pod, staticUID)
	if index < 0 {
		return pod, false
	}
	return r.holders()[index].Pod, true
}

// indexOf returns the pod's place among the holders, or -1.
func (r *Report) indexOf(pod kubelet.PodRef, staticUID string) int {
	if r == nil {
		return -1
	}
	if index, found := r.holderByUID[pod.UID]; found {
		return index
	}
	index := r.holders().Index(pod)
	// The kubelet knows a static pod by another UID than its mirror pod has.
	if staticUID != "" && index < 0 {
		pod.UID = staticUID
		return r.holders().Index(pod)
	}
	return index
}
