// Package rightsize advises sizes for pinned workloads from their usage, and has the predictor check the advice.
// It does no I/O.
//
// Targets finds the workloads, and Advise takes each through four steps: usage.go sums up what its containers
// use, size.go turns that into sizes, check.go plays the change on the nodes, and patch.go writes it down.
package rightsize

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/planner"
	"github.com/numascout/numascout/internal/query/rightsize/inputs"
	"github.com/numascout/numascout/kubelet"
)

// Answer is the advice for some workloads.
type Answer struct {
	HeadroomPercent int `json:"headroomPercent"`
	// Shape names the workload whose pods MorePods counts. It is empty if each workload counts its own.
	Shape string `json:"shape,omitempty"`
	// Total is the gain of all the advice together. It counts pods only if there is a Shape.
	Total Gain `json:"total"`
	// Workloads has the largest gain first.
	Workloads []Advice `json:"workloads"`
}

// Verdict is what to do with a workload.
type Verdict string

// The verdicts, in the order in which they are listed.
const (
	Resize Verdict = "Resize"
	// Blocked means that the usage calls for another size, which the cluster would not take.
	Blocked Verdict = "Blocked"
	Keep    Verdict = "Keep"
	// Unknown means that there is too little data, or that something could not be checked.
	Unknown Verdict = "Unknown"
)

// Advice is the answer for one workload.
type Advice struct {
	inputs.Key
	Verdict Verdict `json:"verdict"`
	// Reason explains every verdict but Resize.
	Reason string             `json:"reason,omitempty"`
	QoS    corev1.PodQOSClass `json:"qos"`
	// Pods counts the pods that the advice is for. It leaves out BaselinePods.
	Pods         int         `json:"pods"`
	BaselinePods []string    `json:"baselinePods,omitempty"`
	Data         Data        `json:"data"`
	Containers   []Container `json:"containers"`
	Notes        []string    `json:"notes,omitempty"`
	// AutoscalerUnpins is set if a VerticalPodAutoscaler will cost the next pod its pinning. Notes says how.
	AutoscalerUnpins bool `json:"autoscalerUnpins,omitempty"`
	// Stall is set if the rollout is what blocks the change.
	Stall *planner.Stall `json:"stall,omitempty"`
	// Change is set only for the verdict Resize.
	Change *Change `json:"change,omitempty"`
}

// Change is a new size that the predictor has admitted.
type Change struct {
	Gain Gain `json:"gain"`
	// Aligned is set if every container that holds something is predicted to be aligned.
	Aligned bool            `json:"aligned"`
	InPlace kubelet.InPlace `json:"inPlace"`
	// RolloutUnproved is set if the rollout may stall in an order that was not tried.
	RolloutUnproved bool `json:"rolloutUnproved,omitempty"`
	// Patches is empty if no patch can make the change. How says what to do in either case.
	Patches []Patch `json:"patches,omitempty"`
	How     string  `json:"how"`
}

// Gain is what a change gives back. A raise makes it negative.
type Gain struct {
	ExclusiveCPUs int64 `json:"exclusiveCPUs"`
	// MilliCPU and Memory are requests, pinned or not.
	MilliCPU int64 `json:"milliCPU"`
	Memory   int64 `json:"memory"`
	// MorePods is how many more pods of the shape the nodes would admit.
	MorePods int `json:"morePods"`
}

// Source is where usage comes from.
type Source string

// The sources, best first.
const (
	FromPrometheus Source = "Prometheus"
	FromVPA        Source = "VerticalPodAutoscaler"
	FromMetricsAPI Source = "MetricsAPI"
)

// Data says how much is known of a workload's usage. It is empty if there is no source.
type Data struct {
	Source Source `json:"source,omitempty"`
	// Name is the server's or the VerticalPodAutoscaler's.
	Name string `json:"name,omitempty"`
	// Seconds is the time that the data covers, which is 0 for a single sample.
	Seconds       int64 `json:"seconds"`
	WindowSeconds int64 `json:"windowSeconds,omitempty"`
	// Pods counts the pods that were measured, and EndedPods those of them that no longer run.
	Pods      int `json:"pods,omitempty"`
	EndedPods int `json:"endedPods,omitempty"`
}

// Container is an app container or a sidecar.
type Container struct {
	Name    string `json:"name"`
	Sidecar bool   `json:"sidecar,omitempty"`
	// Exclusive is set if it has CPUs of its own.
	Exclusive bool     `json:"exclusive"`
	CPU       Resource `json:"milliCPU"`
	Memory    Resource `json:"memory"`
	// Other has its hugepages and devices, which never change.
	Other     kubelet.Amounts `json:"other,omitempty"`
	Polls     bool            `json:"polls,omitempty"`
	OOMKilled bool            `json:"oomKilled,omitempty"`
	// Throttled is set if its CPU limit has held it back within the window.
	Throttled bool `json:"throttled,omitempty"`
}

// Resource is one container's CPU in thousandths, or its memory in bytes.
type Resource struct {
	Holds int64 `json:"holds"`
	// Each source gives one of Usage, Recommended and Sample.
	Usage       *Usage `json:"usage,omitempty"`
	Recommended *int64 `json:"recommended,omitempty"`
	Sample      *int64 `json:"sample,omitempty"`
	// Wanted is the size that the usage calls for, within the bounds on the container. Advised is what remains of
	// it once the predictor has checked it, and equals Holds unless the verdict is Resize.
	Wanted  int64 `json:"wanted"`
	Advised int64 `json:"advised"`
	// Reason says why the size does not follow from the usage and the headroom alone.
	Reason string `json:"reason,omitempty"`

	// step is what the size must be a multiple of.
	step int64
	// movesLimit is set if the limit changes with the request.
	movesLimit bool
}

// Usage has the mean over all pods, and the 95th percentile and the peak of the busiest pod.
type Usage struct {
	Mean int64 `json:"mean"`
	P95  int64 `json:"p95"`
	Peak int64 `json:"peak"`
}

// Changes reports whether the advice is another size.
func (r Resource) Changes() bool { return r.Advised != r.Holds }

// resources visits the container's CPU and its memory.
func (c *Container) resources(yield func(corev1.ResourceName, *Resource) bool) {
	if yield(corev1.ResourceCPU, &c.CPU) {
		yield(corev1.ResourceMemory, &c.Memory)
	}
}
