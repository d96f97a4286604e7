package audit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

// memoryPatience is three samples, so that one taken while a pod starts or ends raises nothing.
const memoryPatience = 30 * time.Second

const overbookedRemedy = "The kubelet keeps no other pod off a pinned pod's NUMA nodes. Make the pods that hold the memory " +
	"Guaranteed, so that it counts them, or move them to another node."

const overbookedByHostRemedy = "On the node, `numastat -m` shows what holds the memory, such as a process or files on a tmpfs. " +
	"Free it, or add it to the kubelet's reservedMemory for this NUMA node: `kubectl numa try-config` checks that change."

// memoryPool is NUMA nodes from any of which the kernel may take a pinned pod's pages.
type memoryPool struct {
	kubelet.MemoryBalance
	numa kubelet.IDSet
	// available is what the kernel has free or can reclaim.
	available int64
	pinned    []podMemory
	// others is the rest of the pods that hold a twentieth or more of the shortfall, largest first.
	others []podMemory
	// heldByOthers includes the smaller ones too.
	heldByOthers int64
}

// podMemory is one pod's ordinary memory in a pool, in bytes.
type podMemory struct {
	pod            kubelet.PodRef
	assigned, held int64
}

// memoryOverbooked gives a note on each pool that others have drained, from which `kubectl numa fit` warns of new pods,
// and a warning for each pinned pod that the pool can no longer supply.
func memoryOverbooked(s *snapshot) (found []candidate) {
	assignments := s.memoryAssignments()
	for _, numa := range poolsOf(s.Node.Machine, assignments) {
		pool, isMeasured := s.measurePool(numa, assignments)
		if !isMeasured || !pool.isDrained(s.reportsOverbooked(numa)) {
			continue
		}
		if s.Node.Config.MemoryManager == kubelet.ManagerOn {
			found = append(found, pool.note())
		}
		for _, pod := range pool.pinned {
			victim := s.overbookedPod(pool, pod)
			// What is reported clears only once the lack has wholly gone, so that a value near the limit causes no repeated writes.
			_, isReported := s.since[victim.Key()]
			untouched := pod.assigned - pod.held
			if pool.IsOverbooked() && untouched > pod.assigned/10 || isReported && pool.Lack() > 0 && untouched > pod.assigned/20 {
				found = append(found, victim)
			}
		}
	}
	return found
}

func (s *snapshot) reportsOverbooked(numa kubelet.IDSet) bool {
	return slices.ContainsFunc(s.confirmed, func(finding kubelet.Finding) bool {
		return finding.Kind == kubelet.MemoryOverbooked && finding.NUMA.Equal(numa)
	})
}

// memoryAssignments returns the ordinary memory of each pinned pod's lasting containers. Without the memory manager, that
// is the request of a container whose exclusive CPUs are on one NUMA node, since the kernel tries that node first.
func (s *snapshot) memoryAssignments() map[kubelet.PodRef][]kubelet.MemoryBlock {
	blocks := map[kubelet.PodRef][]kubelet.MemoryBlock{}
	for _, pod := range s.Node.Allocations.Pods {
		for _, assignment := range pod.Containers {
			for _, block := range assignment.Memory {
				if block.Resource == kubelet.Memory && !assignment.Init {
					blocks[pod.Pod] = append(blocks[pod.Pod], block)
				}
			}
		}
	}
	if s.Node.Config.MemoryManager != kubelet.ManagerOff {
		return blocks
	}
	for _, c := range s.running {
		if home := s.Node.Machine.NUMAOf(c.assignment.CPUs); home.Size() == 1 && !c.Init {
			wanted := kubelet.MemoryBlock{Resource: kubelet.Memory, Bytes: c.Requests[kubelet.Memory], NUMA: home}
			blocks[c.pod.Ref] = append(blocks[c.pod.Ref], wanted)
		}
	}
	return blocks
}

// poolsOf takes each NUMA node by itself, and joins those that one block spans.
func poolsOf(machine kubelet.Machine, assignments map[kubelet.PodRef][]kubelet.MemoryBlock) (pools []kubelet.IDSet) {
	for _, numa := range machine.NUMA {
		pools = append(pools, kubelet.NewIDSet(numa.ID))
	}
	for _, blocks := range assignments {
		for _, block := range blocks {
			if block.NUMA.Size() < 2 {
				continue
			}
			joined := block.NUMA
			pools = slices.DeleteFunc(pools, func(pool kubelet.IDSet) bool {
				if pool.Intersection(block.NUMA).IsEmpty() {
					return false
				}
				joined = joined.Union(pool)
				return true
			})
			pools = append(pools, joined)
		}
	}
	return pools
}

func (s *snapshot) measurePool(
	numa kubelet.IDSet, assignments map[kubelet.PodRef][]kubelet.MemoryBlock,
) (pool memoryPool, isMeasured bool) {
	pool.numa = numa
	for id := range numa.All() {
		available, known := s.Usage.AvailableMemory[id]
		if !known {
			return pool, false
		}
		pool.available += available
		pool.Allocatable += s.allocatableMemory(id)
	}
	heldBy := func(uid string) (bytes int64) {
		for id := range numa.All() {
			bytes += s.Usage.HeldMemory[uid][id]
		}
		return bytes
	}
	// The sample may be older than a pod's end, and that pod's memory is free again.
	for uid := range s.Usage.HeldMemory {
		pool.available += heldBy(uid)
	}
	var heldByPinned int64
	for ref, pod := range s.live {
		use := podMemory{pod: ref, held: heldBy(pod.KubeletUID)}
		pool.available -= use.held
		for _, block := range assignments[ref] {
			if block.NUMA.IsSubsetOf(numa) {
				use.assigned += block.Bytes
			}
		}
		if use.assigned == 0 {
			pool.others = append(pool.others, use)
			pool.heldByOthers += use.held
			continue
		}
		if _, isSampled := s.Usage.HeldMemory[pod.KubeletUID]; !isSampled && pod.Runtime.Class != "" && isRunning(pod, "") {
			// A sandbox such as Kata's may keep the pod's memory outside its cgroup, where it would count as the host's.
			use.held = use.assigned
		}
		pool.pinned = append(pool.pinned, use)
		pool.Assigned += use.assigned
		heldByPinned += use.held
	}
	pool.Shortfall = pool.Allocatable - pool.available - heldByPinned
	pool.others = slices.DeleteFunc(pool.others, func(use podMemory) bool { return use.held <= pool.Shortfall/20 })
	slices.SortFunc(pool.others, func(a, b podMemory) int {
		return cmp.Or(cmp.Compare(b.held, a.held), kubelet.ComparePodRefs(a.pod, b.pod))
	})
	return pool, pool.Allocatable > 0
}

// allocatableMemory is, without the memory manager, all of the NUMA node's memory but its hugepages.
func (s *snapshot) allocatableMemory(id int) (bytes int64) {
	for _, numa := range s.Node.Allocations.Memory {
		if numa.NUMA == id {
			return numa.Allocatable[kubelet.Memory]
		}
	}
	for _, numa := range s.Node.Machine.NUMA {
		for resource, size := range numa.Memory {
			if numa.ID == id && resource == kubelet.Memory {
				bytes += size
			} else if numa.ID == id {
				bytes -= size
			}
		}
	}
	return bytes
}

// isDrained allows for the kernel's and the host's own memory, which few operators reserve on every NUMA node. A pool
// that is reported stays so until it is well below both limits.
func (p memoryPool) isDrained(isReported bool) bool {
	byPods, byAnyone := p.Allocatable/10, p.Allocatable/3
	if isReported {
		byPods, byAnyone = byPods/2, byAnyone*3/4
	}
	return min(p.heldByOthers, p.Shortfall) > byPods || p.Shortfall > byAnyone
}

func (p memoryPool) note() candidate {
	note := p.candidate(kubelet.Finding{Severity: kubelet.SeverityNote})
	note.Expected = "the memory that the kubelet can assign on NUMA " + p.numa.String() + " to be there for pinned pods"
	note.Seen = fmt.Sprintf("about %s of it in other use: %s", words.Bytes(p.Shortfall), p.holders())
	return note
}

func (s *snapshot) overbookedPod(pool memoryPool, pod podMemory) candidate {
	untouched := pod.assigned - pod.held
	victim := pool.candidate(kubelet.Finding{Severity: kubelet.SeverityWarning, Pod: pod.pod})
	victim.measured.Figures = append(victim.measured.Figures, untouched, pool.available)
	victim.Expected = fmt.Sprintf("room on NUMA %s for the pod's %s of memory", pool.numa, words.Bytes(pod.assigned))
	victim.Seen = fmt.Sprintf("about %s still to touch, and %s free or reclaimable", words.Bytes(untouched), words.Bytes(pool.available))
	if len(pool.pinned) > 1 {
		victim.Seen += " for all pinned pods"
	}
	victim.Seen += " there, since " + pool.holders()
	if s.Node.Config.MemoryManager == kubelet.ManagerOn {
		victim.Remedy = "If the pod touches the rest, it or another pod is killed for lack of memory. " + victim.Remedy
		return victim
	}
	victim.Severity = kubelet.SeverityNote
	victim.ShortfallBytes = 0
	victim.Remedy = "Only the pod's CPUs are pinned, so the rest of its memory will be remote and slower. " +
		"Move what holds the memory to another node."
	return victim
}

// candidate fills in what a note and a warning have in common.
func (p memoryPool) candidate(finding kubelet.Finding) candidate {
	finding.Kind = kubelet.MemoryOverbooked
	finding.Subject = "NUMA " + p.numa.String()
	finding.NUMA = p.numa
	finding.Resource = kubelet.Memory
	finding.ShortfallBytes = p.Shortfall
	finding.Remedy = overbookedRemedy
	if p.isMostlyTheHosts() {
		finding.Remedy = overbookedByHostRemedy
	}
	seen := withCause(finding, "")
	seen.patience = memoryPatience
	seen.measured = &measurement{Quote: Quote{Figures: []int64{p.Shortfall}, Names: p.holderNames()}, tolerance: p.Allocatable / 10}
	return seen
}

func (p memoryPool) isMostlyTheHosts() bool { return p.heldByOthers < p.Shortfall/2 }

func (p memoryPool) holderNames() (names []string) {
	if p.isMostlyTheHosts() {
		return []string{"the host"}
	}
	for _, other := range p.others[:min(len(p.others), maxNamed)] {
		names = append(names, other.pod.PodName.String())
	}
	return names
}

// holders returns a clause such as "ns/batch holds 14Gi".
func (p memoryPool) holders() string {
	switch {
	case p.isMostlyTheHosts():
		return fmt.Sprintf("the host holds %s beyond what is reserved for it", words.Bytes(p.Shortfall-p.heldByOthers))
	case len(p.others) == 0:
		return fmt.Sprintf("many small pods hold %s", words.Bytes(p.heldByOthers))
	}
	clauses := make([]string, len(p.others))
	for i, other := range p.others {
		clauses[i] = fmt.Sprintf("%s holds %s", other.pod.PodName, words.Bytes(other.held))
	}
	return words.FirstFew(clauses, maxNamed)
}
