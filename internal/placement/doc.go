// Package placement decides whether a pod may be bound to a node, so that the kubelet will not refuse it.
// It does no I/O, and knows nothing of the scheduler's framework.
//
// Nothing is reserved. A decision is a function of a node's latest CustomNodeResource and of the pods
// that are bound to the node. The object always lags behind, so a Forecast adds what it does not show
// yet: pods in flight, pods that are leaving, and init containers that are about to return their memory.
// A pod fits only if the kubelet admits it, and every pod in flight, in each order of those changes.
//
// A Cluster keeps the objects, caches the decisions, and finds the waiting pods that a change lets in.
package placement
