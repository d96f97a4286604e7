// Package plan answers questions about future capacity: where replicas would go, whether traffic
// would stay in its zone, whether a quota can be granted, and what if nodes were added or lost.
//
// It counts the replicas that each node's kubelet would admit, and never adds up free CPUs.
package plan
