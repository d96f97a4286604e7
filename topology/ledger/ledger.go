// Package ledger works out who holds what from the kubelet's answers, its checkpoints, the pod
// watch and the cgroups. It is pure. docs/ledger.md states its rules.
package ledger

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/topology/model"
)

// settleTime is how long the kubelet's sources may disagree during one admission.
const settleTime = time.Second

// Input is one reading of every source.
type Input struct {
	// Answers is nil when a call failed, and Problem then says why.
	Answers     *model.Answers
	Problem     string
	Checkpoints model.Checkpoints
	// Configured is the kubelet's configuration, as far as it is known.
	Configured model.Settings
	Pods       []model.Pod
	// PodsSynced is set while the watch is current, so that a pod's absence means something.
	PodsSynced bool
	// PodCgroups has the kubelet UID of every pod with a cgroup. It is nil if kubepods is unreadable.
	PodCgroups sets.Set[string]
}

// State is what one reading leaves for the next. The zero value is a fresh start.
type State struct {
	// Offer is the last answer of a kubelet that had started, without its pods.
	Offer    *model.Answers `json:"offer,omitempty"`
	Managers Managers       `json:"managers"`
	// Checkpoints has the last good copy of each file.
	Checkpoints     model.Checkpoints `json:"checkpoints"`
	UnbalancedSince time.Time         `json:"unbalancedSince,omitzero"`
	Tenants         []Tenant          `json:"tenants,omitempty"`
	// Departed is the pods that a checkpoint still names but that hold nothing, by kubelet UID.
	Departed map[string]Departure `json:"departed,omitempty"`
	// Devices remembers the locality of held devices, which a restarted kubelet forgets.
	Devices []model.Device `json:"devices,omitempty"`
	// Counted has the API UID of each pod whose holdings, if any, are in the books.
	Counted sets.Set[string] `json:"-"`
	// Settled is set from the first whole reading on.
	Settled bool `json:"settled,omitempty"`
	// AwaitsCgroups is set while a holder awaits evidence that the pod watch cannot give.
	AwaitsCgroups bool `json:"awaitsCgroups,omitempty"`
	// BlindSince is when the kubelet stopped giving usable answers.
	BlindSince time.Time       `json:"blindSince,omitzero"`
	Condition  model.Condition `json:"condition"`
}

// Managers says which of the kubelet's managers are on.
type Managers struct {
	CPU    model.Manager `json:"cpu,omitempty"`
	Memory model.Manager `json:"memory,omitempty"`
}

// Result is what the ledger concludes.
type Result struct {
	// Books is nil until a kubelet that has started has answered once.
	Books *model.Books
	// Whole is set when both calls succeeded, the kubelet has started and no holder awaits evidence.
	Whole bool
	// Recheck is when the same input would give another result, or zero.
	Recheck time.Time
}

// reading is one run of Update.
type reading struct {
	Input
	previous, next State
	now, recheck   time.Time
	// listed is empty while the kubelet is blind: down, or starting.
	listed    []model.ListedPod
	blind     bool
	podByUID  map[string]*model.Pod
	podByName map[model.PodName]*model.Pod
}

// Update takes in one reading.
func Update(previous State, in Input, now time.Time) (State, Result) {
	r := &reading{
		Input: in, previous: previous, now: now,
		next:      State{Settled: previous.Settled, Departed: map[string]Departure{}, Counted: make(sets.Set[string], len(in.Pods))},
		podByUID:  make(map[string]*model.Pod, len(in.Pods)),
		podByName: make(map[model.PodName]*model.Pod, len(in.Pods)),
	}
	for i := range in.Pods {
		pod := &in.Pods[i]
		r.podByUID[pod.KubeletUID], r.podByName[pod.Ref.PodName] = pod, pod
		// One that holds nothing is not followed when it leaves List, and has not ended for that.
		if previous.Counted.Has(pod.Ref.UID) {
			r.next.Counted.Insert(pod.Ref.UID)
		}
	}
	r.keepGoodCheckpoints()
	r.assessKubelet()

	var result Result
	if r.next.Offer != nil {
		r.next.Tenants = r.admit(r.join())
		r.next.Tenants = append(r.next.Tenants, r.unlistedTenants()...)
		result.Books = r.books()
	}
	result.Whole = !r.blind
	for _, tenant := range r.next.Tenants {
		result.Whole = result.Whole && tenant.MissingSince.IsZero()
		if !tenant.HeldBack {
			r.next.Counted.Insert(tenant.Pod.UID)
		}
	}
	r.next.Settled = r.next.Settled || result.Whole
	r.next.Condition = r.condition()
	result.Recheck = r.recheck
	return r.next, result
}

// within reports whether less than period has passed since start, and if so asks to be run
// again when it has.
func (r *reading) within(start time.Time, period time.Duration) bool {
	end := start.Add(period)
	if !r.now.Before(end) {
		return false
	}
	r.recheck = model.Earliest(r.recheck, end)
	return true
}

// since returns when something began: at the time noted earlier, or else now.
func (r *reading) since(noted time.Time) time.Time {
	if noted.IsZero() {
		return r.now
	}
	return noted
}
