package ledger

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/numascout/numascout/internal/deadline"
	"github.com/numascout/numascout/kubelet"
)

// settleTime is how long the kubelet's sources may disagree during one admission.
const settleTime = time.Second

// Input is one reading of every source.
type Input struct {
	// PodResources is nil when a call failed, and Problem then says why.
	PodResources *kubelet.PodResources
	Problem      string
	Checkpoints  kubelet.Checkpoints
	Times        ReadTimes
	// MirrorProblem is set while Checkpoints comes from a copy that is no longer kept current.
	MirrorProblem string
	// Single is set if no other reading will follow, so that this one is taken as it is.
	Single bool
	// Configured is the kubelet's configuration, as far as it is known.
	Configured kubelet.Config
	Pods       []kubelet.Pod
	// PodsSynced is set while the watch is current, so that a pod's absence means something.
	PodsSynced bool
	// PodCgroups has the kubelet UID of every pod with a cgroup. It is nil if kubepods is unreadable.
	PodCgroups sets.Set[string]
}

// State is what one reading leaves for the next. The zero value is a fresh start.
type State struct {
	// Allocatable is the last answer from a kubelet that had finished starting, without its pods.
	Allocatable *kubelet.PodResources `json:"offer,omitempty"`
	Managers    Managers              `json:"managers"`
	// Checkpoints has the last good copy of each file.
	Checkpoints kubelet.Checkpoints `json:"checkpoints"`
	// HalfSaved is the memory checkpoint as it was read, while Checkpoints has an earlier copy in its place.
	HalfSaved *kubelet.MemoryCheckpoint `json:"halfSaved,omitempty"`
	// CheckpointsChanged is when the CPU or the memory checkpoint was last found to have changed.
	CheckpointsChanged time.Time    `json:"checkpointsChanged,omitzero"`
	Pods               []TrackedPod `json:"tenants,omitempty"`
	// LastRelease is when a pod last ceased to be charged while another was unconfirmed.
	LastRelease time.Time `json:"lastRelease,omitzero"`
	// PodsSynced is that of the last input in which the kubelet was available.
	PodsSynced bool `json:"podsSynced,omitempty"`
	// Connected is that of the last ReadTimes whose checkpoints were as recent as the kubelet's process.
	Connected time.Time `json:"connected,omitzero"`
	// Departed is the pods that a checkpoint still names but that are no longer charged, by kubelet UID.
	Departed map[string]Departure `json:"departed,omitempty"`
	// Devices remembers the NUMA nodes of assigned devices, which a restarted kubelet forgets.
	Devices []kubelet.Device `json:"devices,omitempty"`
	// Counted has the API UID of each pod whose assignments, if it has any, are in the Allocations.
	Counted sets.Set[string] `json:"-"`
	// Initialized is set from the first complete reading on.
	Initialized bool `json:"settled,omitempty"`
	// AwaitsCgroups is set while only the cgroups can show that a pod has ended, or that its admission has.
	AwaitsCgroups bool `json:"awaitsCgroups,omitempty"`
	// UnavailableSince is when the kubelet stopped giving usable answers.
	UnavailableSince time.Time `json:"blindSince,omitzero"`

	// Allocations and Condition are the conclusion, and change only together. Allocations is nil until the
	// kubelet has finished starting and has answered once.
	Allocations *kubelet.Allocations `json:"allocations,omitempty"`
	Condition   kubelet.Condition    `json:"condition"`
	// HeldSince is set while the conclusion is that of an earlier reading.
	HeldSince time.Time `json:"heldSince,omitzero"`
}

// Managers says which of the kubelet's managers are on.
type Managers struct {
	CPU    kubelet.Manager `json:"cpu,omitempty"`
	Memory kubelet.Manager `json:"memory,omitempty"`
}

// Result is what the ledger says of one reading, beside the conclusion in the State.
type Result struct {
	// UpperBound is set if the allocations may lack something that the kubelet has assigned.
	UpperBound bool
	// CheckpointsSettled is set if the checkpoints are known to have stayed the same for longer than the
	// kubelet takes between two writes.
	CheckpointsSettled bool
	// Complete is set when both calls succeeded, the kubelet has finished starting, and every pod
	// with assignments is either in List or known to have ended.
	Complete bool
	// Current is set when the reading is complete, or lacks only pods that left List a moment ago. On a
	// node where pods end all the time, few readings are complete.
	Current bool
	// Listed is the pods in List that have not ended, under the names with which they are published.
	Listed map[kubelet.PodRef]kubelet.ListedPod
	// Recheck is when the same input would give another result, or zero.
	Recheck time.Time
}

// update is one run of Update.
type update struct {
	Input
	previous, next State
	now, recheck   time.Time
	// listed is empty while the kubelet is unavailable, which means down or starting.
	listed             []kubelet.ListedPod
	kubeletUnavailable bool
	// deviceResources has the resources of which the kubelet has a healthy device.
	deviceResources sets.Set[kubelet.Resource]
	// unconfirmed names the pods that may have more than this reading shows.
	unconfirmed []string
	podByUID    map[string]*kubelet.Pod
	podByName   map[kubelet.PodName]*kubelet.Pod
	// unchanged has the kubelet UIDs of the pods that are carried over from the previous reading, and
	// otherRecordedUIDs has, in order, the other pods that a usable checkpoint names.
	unchanged         sets.Set[string]
	otherRecordedUIDs []string
	// listsUnidentified is set if List has a pod whose kubelet UID is not known, and listsUnconfirmedUnidentified
	// if such a pod is also unconfirmed.
	listsUnidentified, listsUnconfirmedUnidentified bool
}

// Update applies one reading of the sources to the previous state.
func Update(previous State, in Input, now time.Time) (State, Result) {
	r := &update{
		Input: in, previous: previous, now: now,
		next: State{
			Initialized: previous.Initialized,
			Departed:    map[string]Departure{},
			Counted:     make(sets.Set[string], len(in.Pods)),
		},
		podByUID:  make(map[string]*kubelet.Pod, len(in.Pods)),
		podByName: make(map[kubelet.PodName]*kubelet.Pod, len(in.Pods)),
	}
	for i := range in.Pods {
		pod := &in.Pods[i]
		r.podByUID[pod.KubeletUID] = pod
		r.podByName[pod.Ref.PodName] = pod
		// A pod without assignments is no longer tracked once it leaves List. It may still be running,
		// so it stays counted for as long as the API server has it.
		if previous.Counted.Has(pod.Ref.UID) {
			r.next.Counted.Insert(pod.Ref.UID)
		}
	}
	r.keepGoodCheckpoints()
	r.assessKubelet()

	result := Result{CheckpointsSettled: r.checkpointsSettled()}
	if r.next.Allocatable != nil {
		result.Listed = r.trackPods()
	}
	if r.holdsPrevious() {
		r.hold()
	} else {
		r.conclude(&result)
	}
	result.Recheck = r.recheck
	return r.next, result
}

// trackPods works out which pods the kubelet counts as active, and returns what List says of them.
func (r *update) trackPods() (listed map[kubelet.PodRef]kubelet.ListedPod) {
	r.deviceResources = sets.New[kubelet.Resource]()
	for _, device := range r.next.Allocatable.Devices {
		r.deviceResources.Insert(device.Resource)
	}
	r.next.Pods, listed = r.listedPods(r.join())
	r.next.Pods = append(r.next.Pods, r.unlistedPods()...)
	r.noteReleases()
	r.leaveOutAdmissionUnderWay()
	r.unconfirmed = r.unconfirmedPods()
	return listed
}

// conclude sets the allocations and their condition from this reading.
func (r *update) conclude(result *Result) {
	if r.next.Allocatable != nil {
		r.next.Allocations = r.allocations()
	}
	result.UpperBound = len(r.unconfirmed) > 0 || r.MirrorProblem != ""
	result.Complete = !r.kubeletUnavailable
	for _, tracked := range r.next.Pods {
		result.Complete = result.Complete && (tracked.MissingSince.IsZero() || tracked.Dropped)
		if !tracked.Unconfirmed {
			r.next.Counted.Insert(tracked.Pod.UID)
		}
	}
	r.next.Initialized = r.next.Initialized || result.Complete
	r.next.Condition = r.condition()
	result.Current = result.Complete || len(r.listed) > 0 && r.next.Condition.Status != kubelet.False
}

// within reports whether less than period has passed since start, and if so asks for
// another Update at the end of the period.
func (r *update) within(start time.Time, period time.Duration) bool {
	end := start.Add(period)
	if !r.now.Before(end) {
		return false
	}
	r.recheck = deadline.Earliest(r.recheck, end)
	return true
}

// since returns when something began: at the time noted earlier, or else now.
func (r *update) since(noted time.Time) time.Time {
	if noted.IsZero() {
		return r.now
	}
	return noted
}
