package placement

import (
	"errors"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/api/quantity"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/codec"
)

// Report is what a CustomNodeResource says that bears on admission. It never changes.
type Report struct {
	topology kubelet.Node
	// owner is the UID of the Node that the object describes, or empty if the object does not say.
	owner types.UID
	// holderIndex has each holder's place under its UID, or under its name if the UID is not known.
	holderIndex map[kubelet.PodRef]int
	// digest is zero unless a later version of the object may share parts of this one.
	digest codec.Digest
	// problem says why the object cannot be used. It is the same on all nodes with that kind of problem.
	problem string
}

const (
	unusableObject = "its CustomNodeResource cannot be used: "
	damagedObject  = unusableObject + "it is damaged"
)

// DecodeReport reads the JSON of a CustomNodeResource. It also returns a Report with an error, which
// then has the details of why the node is untrusted.
func DecodeReport(text []byte) (*Report, error) {
	var outline codec.Outline
	if err := quantity.Unmarshal(text, &outline); err != nil {
		return &Report{problem: damagedObject}, err
	}
	return ReadReport(&outline, nil)
}

// ReadReport is DecodeReport for an outline. It decodes only what differs from the earlier report, which may be nil.
func ReadReport(outline *codec.Outline, earlier *Report) (*Report, error) {
	if earlier == nil {
		earlier = &Report{}
	}
	topology, digest, err := outline.Read(&earlier.topology, earlier.digest)
	switch {
	case errors.Is(err, codec.ErrNoZones), errors.Is(err, codec.ErrForeign), errors.Is(err, codec.ErrNewer):
		return &Report{problem: unusableObject + err.Error()}, err
	case err != nil:
		return &Report{problem: damagedObject}, err
	}
	report := NewReport(topology, codec.OwnerOf(outline.Object()), "")
	report.digest = digest
	return report, nil
}

// Equal takes reports that may be nil. It is quick where one shares parts of the other.
func (r *Report) Equal(other *Report) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.owner == other.owner && r.problem == other.problem && reflect.DeepEqual(&r.topology, &other.topology)
}

// NewReport takes an object that has been decoded. problem is empty, or says why that worked only in part.
func NewReport(topology kubelet.Node, owner types.UID, problem string) *Report {
	if problem != "" {
		// Nothing of such an object is relied on, not even the kubelet's configuration.
		return &Report{topology: kubelet.Node{Name: topology.Name}, owner: owner, problem: unusableObject + problem}
	}
	report := &Report{topology: topology, owner: owner}
	holders := report.holders()
	report.holderIndex = make(map[kubelet.PodRef]int, len(holders))
	// The first of two holders with one key counts.
	for index := range slices.Backward(holders) {
		report.holderIndex[holderKey(holders[index].Pod)] = index
	}
	if _, areSummed := report.holderIndex[holderKey(kubelet.AllPods())]; areSummed {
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

func (r *Report) holders() []kubelet.PodAssignment {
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
	keys := []kubelet.PodRef{{UID: pod.UID}, {PodName: pod.PodName, UID: kubelet.UnknownUID}}
	// The kubelet knows a static pod by another UID than its mirror pod has.
	if staticUID != "" {
		keys = append(keys, kubelet.PodRef{UID: staticUID})
	}
	for _, key := range keys {
		if index, found := r.holderIndex[key]; found {
			return index
		}
	}
	return -1
}

func holderKey(holder kubelet.PodRef) kubelet.PodRef {
	if holder.UID == kubelet.UnknownUID {
		return holder
	}
	return kubelet.PodRef{UID: holder.UID}
}
