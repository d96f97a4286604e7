package codec

import (
	"maps"
	"strings"

	"github.com/numascout/numascout/api/cnr"
	"github.com/numascout/numascout/internal/plainjson"
	"github.com/numascout/numascout/kubelet"
)

// Encoder makes one version of a node's object after another, and encodes only the pods that have changed since
// the last. The objects share memory, so they must not be modified. The zero value is ready, for one goroutine.
type Encoder struct {
	assignments memo[kubelet.PodRef, encodedAssignment]
	shares      memo[podInZone, encodedShare]
}

type encodedAssignment struct {
	containers []kubelet.ContainerAssignment
	json       []byte
}

type podInZone struct {
	pod  kubelet.PodRef
	numa int
}

type encodedShare struct {
	amounts    kubelet.Amounts
	allocation cnr.Allocation
}

// allocationsText is jsonText of the allocations, whose last member is the pods.
func (e *Encoder) allocationsText(allocations kubelet.Allocations) string {
	pods := allocations.Pods
	if len(pods) == 0 {
		return jsonText(allocations)
	}
	encoded := make([][]byte, len(pods))
	size := 0
	for i, pod := range pods {
		last := e.assignments.use(pod.Pod)
		if last.json == nil || !kubelet.EqualAssignments(last.containers, pod.Containers) {
			*last = encodedAssignment{pod.Containers, plainjson.Encode(pod)}
		}
		encoded[i] = last.json
		size += len(last.json) + len(",")
	}

	allocations.Pods = []kubelet.PodAssignment{{}}
	beforePods := strings.TrimSuffix(jsonText(allocations), jsonText(allocations.Pods[0])+"]}")
	var text strings.Builder
	text.Grow(len(beforePods) + size + len("]}"))
	text.WriteString(beforePods)
	for i, pod := range encoded {
		if i > 0 {
			text.WriteByte(',')
		}
		text.Write(pod)
	}
	text.WriteString("]}")
	return text.String()
}

func (e *Encoder) allocation(numa int, share kubelet.PodAmounts) cnr.Allocation {
	last := e.shares.use(podInZone{share.Pod, numa})
	if last.amounts == nil || !maps.Equal(last.amounts, share.Amounts) {
		*last = encodedShare{share.Amounts, cnr.Allocation{Consumer: share.Pod.String(), Requests: share.Amounts.ResourceList()}}
	}
	return last.allocation
}

// memo keeps a value for as long as it is used between one call of forgetUnused and the next.
type memo[K comparable, V any] struct{ entries map[K]*memoEntry[V] }

type memoEntry[V any] struct {
	value V
	used  bool
}

// use returns the key's value, which is zero the first time.
func (m *memo[K, V]) use(key K) *V {
	entry := m.entries[key]
	if entry == nil {
		if m.entries == nil {
			m.entries = map[K]*memoEntry[V]{}
		}
		entry = &memoEntry[V]{}
		m.entries[key] = entry
	}
	entry.used = true
	return &entry.value
}

func (m *memo[K, V]) forgetUnused() {
	for key, entry := range m.entries {
		if !entry.used {
			delete(m.entries, key)
		}
		entry.used = false
	}
}
