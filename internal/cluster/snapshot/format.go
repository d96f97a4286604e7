// Package snapshot is the file format of a cluster.
//
// The types here are the format, and nothing else uses them to hold a cluster. So the types of package cluster can
// change freely. Kubernetes' own objects, and what is read of a CustomNodeResource, are stored in their own JSON,
// which has a version of its own.
package snapshot

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/numascout/numascout/internal/cluster"
	"github.com/numascout/numascout/kubelet"
)

// Version rises whenever an older program would misread the file, or would lose something in copying it.
const Version = 3

// The group and the kind by which a snapshot is told from other documents.
const (
	Group = "numascout.dev"
	Kind  = "Snapshot"
)

type header struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Version    int       `json:"version"`
	Taken      time.Time `json:"taken"`
	Hash       string    `json:"hash"`
}

// body is all of a snapshot but its header and its nodes.
type body struct {
	Missing       []cluster.Part `json:"missing,omitempty"`
	PodNamespaces []string       `json:"podNamespaces,omitempty"`
	// Objects has the trimmed objects of each of cluster.Kinds.
	Objects map[cluster.Part][]json.RawMessage `json:"objects,omitempty"`
	// Templates has each under a digest of its JSON.
	Templates map[string]json.RawMessage `json:"templates,omitempty"`
	Unplaced  []podRecord                `json:"unplacedPods,omitempty"`
}

// NodeRecord is one node of a snapshot.
type NodeRecord struct {
	Name   string        `json:"name"`
	Object *objectRecord `json:"node,omitempty"`
	CNR    *cnrRecord    `json:"cnr,omitempty"`
	Pods   []podRecord   `json:"pods,omitempty"`
}

type objectRecord struct {
	UID            types.UID                                           `json:"uid,omitempty"`
	Labels         map[string]string                                   `json:"labels,omitempty"`
	Unschedulable  bool                                                `json:"unschedulable,omitempty"`
	Taints         []corev1.Taint                                      `json:"taints,omitempty"`
	Capacity       corev1.ResourceList                                 `json:"capacity,omitempty"`
	Allocatable    corev1.ResourceList                                 `json:"allocatable,omitempty"`
	Conditions     map[corev1.NodeConditionType]corev1.ConditionStatus `json:"conditions,omitempty"`
	KubeletVersion string                                              `json:"kubeletVersion,omitempty"`
	Provider       string                                              `json:"provider,omitempty"`
	Features       featuresRecord                                      `json:"features"`
}

type featuresRecord struct {
	Declared                 []string `json:"declared,omitempty"`
	SupplementalGroupsPolicy bool     `json:"supplementalGroupsPolicy,omitempty"`
	KernelVersion            string   `json:"kernelVersion,omitempty"`
}

type cnrRecord struct {
	kubelet.Node
	Owner      types.UID            `json:"owner,omitempty"`
	AgentSince time.Time            `json:"agentSince,omitzero"`
	Problem    string               `json:"problem,omitempty"`
	Policy     string               `json:"policy,omitempty"`
	Zones      []kubelet.ZoneTotals `json:"zones,omitempty"`
}

type podRecord struct {
	Ref    kubelet.PodRef     `json:"pod"`
	Node   string             `json:"node,omitempty"`
	Phase  corev1.PodPhase    `json:"phase,omitempty"`
	QoS    corev1.PodQOSClass `json:"qos,omitempty"`
	Owners []string           `json:"owners,omitempty"`
	requestsRecord
	Allocated *requestsRecord `json:"allocated,omitempty"`
	Ports     []portRecord    `json:"ports,omitempty"`
	Agent     bool            `json:"agent,omitempty"`
	// Ready is stored only for an agent's pod.
	Ready       bool          `json:"ready,omitempty"`
	Pinned      *pinnedRecord `json:"pinned,omitempty"`
	Started     time.Time     `json:"started,omitzero"`
	Stuck       *stuckRecord  `json:"stuck,omitempty"`
	Resize      *resizeRecord `json:"resize,omitempty"`
	Template    string        `json:"template,omitempty"`
	Terminating bool          `json:"terminating,omitempty"`
	Unready     bool          `json:"unready,omitempty"`
	// RemoteDevices is stored only for a pod of the scheduler.
	RemoteDevices string `json:"remoteDevices,omitempty"`
}

type requestsRecord struct {
	MilliCPU int64           `json:"milliCPU,omitempty"`
	Memory   int64           `json:"memory,omitempty"`
	Other    kubelet.Amounts `json:"other,omitempty"`
}

type portRecord struct {
	IP       string          `json:"ip,omitempty"`
	Protocol corev1.Protocol `json:"protocol"`
	Port     int32           `json:"port"`
}

type pinnedRecord struct {
	Since    time.Time          `json:"since"`
	CPUs     bool               `json:"cpus,omitempty"`
	Memory   bool               `json:"memory,omitempty"`
	Devices  []kubelet.Resource `json:"devices,omitempty"`
	PodLevel bool               `json:"podLevel,omitempty"`
}

type stuckRecord struct {
	Created time.Time      `json:"created,omitzero"`
	Reason  string         `json:"reason,omitempty"`
	Spec    corev1.PodSpec `json:"spec"`
	Message string         `json:"message,omitempty"`
}

type resizeRecord struct {
	Reason  string                                 `json:"reason,omitempty"`
	Message string                                 `json:"message,omitempty"`
	Held    map[string]corev1.ResourceRequirements `json:"held,omitempty"`
}

type templateRecord struct {
	Labels map[string]string `json:"labels,omitempty"`
	Spec   corev1.PodSpec    `json:"spec"`
}
