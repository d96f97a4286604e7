// Package cache is what our scheduler remembers of the cluster. It does no I/O, and knows nothing of the scheduler's
// framework. docs/concepts/guarantees.md states its three promises.
//
// A Cluster follows the objects (cluster.go), the pods (pods.go) and their bindings (bindings.go). From those it makes
// a view of each node (view.go), which lasts until the node changes. An Attempt asks that view's placement.Forecast
// about a pod (attempt.go), within a bound on its work (answers.go), unless the answer is known (aligned.go). Wake finds
// the waiting pod that a change lets in, and Sweep does what time alone makes due.
//
// # What is played beside the pods in flight
//
//   - A pod that has been deleted is released at once, without waiting for the object.
//   - A pod that came and went, or was refused, between two objects is played for a minute if it can still matter. It
//     may have pushed a pod in flight to another NUMA node. Where memory may be pinned to several NUMA nodes together,
//     or cores differ in size, it may also have left the kubelet's accounts changed.
//   - A pod in flight that a new scheduler finds, or one that such a forgotten pod may have pushed, could be anywhere.
//     Until it is published, its node takes only pods that fit wherever it went.
//
// Most decisions need no order played: counting shows that the others cannot crowd any pod out of every NUMA node.
// Otherwise the search leaves out each start or end that only adds to amounts above all that the played pods ask for,
// and plays equal pods in one order. It stops after about 500 admissions. With pods in flight the pod then waits until
// they are published. With none, as in a gang's trial, the scheduler plays four orders, each with every release first
// and with none, and goes by those.
//
// Equal nodes share a decision that is not quick, and one attempt spends about 0.1 s on such decisions over all nodes.
//
// # Waking
//
// A change on a node wakes the most important waiting pod that the node would now take, or on which it could now
// preempt. The next is woken only if there is still room afterwards. A pod that NodeResourcesFit has also turned away
// from some node is woken by that plugin too, whenever any pod ends, as under the stock scheduler.
//
// # Preemption
//
// Terminating pods count as gone. Where that is enough, the pod is nominated for the node and nothing is evicted. Such
// a node is preferred if those pods' grace periods end within 30 s. Nothing is evicted before every node has been
// checked. A pod that must have local devices evicts only where those are free.
package cache
