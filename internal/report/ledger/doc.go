// Package ledger works out which pod has which CPUs, memory and devices. It combines the kubelet's
// PodResources API, the kubelet's checkpoints, the pod watch and the cgroups. It does no I/O and
// reads no clock.
//
// # Sources
//
// No single source is complete, so the ledger combines five. One look at all of them is a "reading".
//
// List, a call of the kubelet's PodResources API, says which containers have which CPUs, memory and devices. It gives
// no pod UIDs, hides init containers, and does not say how memory that spans several NUMA nodes is split among them. A
// kubelet that is starting lists no pods, or only some. Before Kubernetes 1.34, the kubelet also lists pods that have
// finished.
//
// GetAllocatableResources, a call of the same API, says what the kubelet could ever assign. It leaves out unhealthy
// devices, even those that a pod has. After a kubelet restart it leaves out each device plugin's devices until the
// plugin has registered again.
//
// The checkpoints are the files in which the kubelet's CPU, memory and device managers save their state. They have the
// pod UIDs, the assignments of init containers, and each NUMA node's free memory. They also have each NUMA node's
// "group": the set of NUMA nodes that a container's memory has tied together. The checkpoints keep the entries of ended
// pods until the next admission. From 1.37, the CPU and memory checkpoints keep their content as a JSON string in the
// field data. The agent reads that field, because the fields beside it are only a partial copy. It does not verify the
// checksums.
//
// The pod watch on the API server gives the names and requests of the node's pods, and shows when a pod has ended. It
// can lag behind the kubelet, or be down.
//
// The cgroups show that a pod has been admitted, or has gone, in the cases where the pod watch cannot.
//
// # What is charged
//
// A resource is "charged" to a pod if it is published as that pod's allocation. Every admitted pod that a manager has
// handled is published. If nothing is charged to it, it has one empty assignment, so that a reader can tell it from a
// pod that the kubelet has yet to admit.
//
// # CPUs and devices
//
//   - CPUs and devices that an init container leaves behind when it exits stay charged to its pod until the pod ends,
//     because the kubelet keeps them that long.
//   - If the kubelet has given one CPU or device to two pods, it is charged to the first, and the finding BrokenBooks
//     names both.
//   - An unhealthy device that a pod has is counted as both allocatable and allocated. If it were only allocated, a
//     healthy free device would appear to be taken.
//   - A device that is on several NUMA nodes is counted once in each.
//   - A device without topology information is in the Machine zone, never on NUMA node 0.
//   - On a machine whose cores have unequal numbers of threads, the kubelet can assign one CPU to two pods. The ledger
//     charges it to one of them. The kubelet frees that CPU when either pod ends, although the other still uses it. The
//     ledger records such CPUs as heldButFreeCPUs, because the kubelet may assign them again.
//
// # Memory
//
//   - Memory that spans several NUMA nodes is split as in the kubelet's own totals, which fill the lowest NUMA node
//     first.
//   - The checkpoint entries of ended pods are released as the kubelet will release them at its next admission. The
//     kubelet does that in random order. Where the order matters, the ledger publishes the least free memory that any
//     order leaves.
//   - Memory that the kubelet counts as used, but that no pod has, is subtracted from allocatable and named in the
//     zone's attribute numascout.dev/lost.
//
// # Pod-level resources
//
// A pod can request resources for itself as a whole, in spec.resources. With the feature gate PodLevelResourceManagers
// and the topology manager's pod scope, the kubelet assigns CPUs and memory to the pod once and divides them among its
// containers. This "pod-level assignment" is charged once, and the containers' parts of it are not charged again. In
// JSON, it appears as a container whose name is empty.
//
// # A manager that is off
//
// The CPU or memory manager is "off" when its policy is none. The ledger takes the policy from policyName in the
// manager's checkpoint, or else from the kubelet's configuration. For a manager that is off, allocatable comes from the
// hardware, there are no allocations, and the terminal output says "not tracked". If a manager is on and the kubelet
// reports nothing allocatable for it, the ledger concludes that the kubelet is still starting.
//
// # How a pod is identified
//
// List names a pod without its UID, and two pods can briefly share a name. So the ledger finds the UID by looking up
// the pod's CPU and device ids in the checkpoints. It goes by the name only where the name is unambiguous. A pod that
// cannot be identified is published as <namespace>/<name>/unknown. If only its init containers have assignments, and
// the watch does not show it, it is unknown/unknown/<uid>. A static pod is published under the UID of its mirror pod.
//
// # When a pod's resources are released
//
// A pod's absence from List does not prove that it has ended, because the kubelet may be restarting. The ledger
// releases a pod's resources only on one of these kinds of evidence:
//
//   - The pod watch is current, and shows that the pod is in a terminal phase, or that its UID has gone.
//   - The pod's CPUs or devices have been assigned to another pod.
//   - The watch cannot tell, because it is down or has never shown the pod, or because the pod is static. Then it is
//     enough that the very kubelet process that listed the pod has ceased to, or that the pod's cgroup has gone, or
//     that it has had none for 10 seconds.
//   - The pod is a static pod that has neither a mirror pod nor a cgroup.
//
// When the agent starts, it takes the first set of pods from the checkpoints. While the kubelet is down or starting,
// the ledger adds pods from the checkpoints and releases none.
//
// A reading is "complete" when both PodResources calls succeeded, the kubelet is not starting, and no pod is missing
// from the List of a kubelet that may have restarted. Until the first complete reading, the zones of a
// CustomNodeResource that is already published stay as they are. A CustomNodeResource that is created in that time
// describes the hardware, and its allocatable is empty where the kubelet has reported nothing yet. No
// NodeResourceTopology is created in that time, because its format cannot say "unknown".
//
// # Never more free than is true
//
// docs/concepts/guarantees.md has the promises that an object keeps while it says that it is current.
//
// List hides init containers and the checkpoints can lag, so a pod that looks finished need not be. A new pod is
// therefore "unconfirmed" until a reading has one of two proofs:
//
//  1. The pod has all that its spec asks of the managers that are on. This is the usual one, and takes no extra time.
//  2. Its admission was over before List and the checkpoints were read. The mirror's stamp says how recent its copies
//     are. An admission is over once the pod has a cgroup or a status, List has a later pod, or each of its containers
//     has what the kubelet assigns last. If there is no such sign and no spec, it counts as over after 10 s.
//
// What the agent publishes depends on the pods of the reading:
//
//   - Only confirmed pods: its figures, as current.
//   - Beside those, the pod that the kubelet is admitting now: its figures without that pod, for at most a second. A
//     pod that is refused in that time changes no zone.
//   - Any other unconfirmed pod: nothing new, for at most a second, or two behind a mirror.
//   - The same, after that time: all that is visible, with AllocationsCurrent Unknown in the same write.
//
// The time limits only say when the condition falls. No figure becomes current because time has passed, apart from the
// 10 s above. After a restart of the kubelet, nothing is current until the mirror has copied the checkpoints again.
//
// TestCompoundFaults checks the promises on every version, under faults of the API server, the mirror, the kubelet, its
// disk and the pod watch. To play more seeds than make test does:
//
//	go test ./agent -run CompoundFaults -seeds 2000 -timeout 0
//
// # When a checkpoint cannot be used
//
// If a checkpoint does not parse, the ledger keeps using the last good copy. It does the same with a memory checkpoint
// that the kubelet has only half saved, unless that stays unchanged for a second. If the checkpoints are missing, or
// for more than a second lack something that List shows, the figures come from List alone. The free amounts are then an
// upper bound, and the condition AllocationsCurrent is Unknown.
package ledger
