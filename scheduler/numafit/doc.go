// Package numafit has two plugins for kube-scheduler. NUMAFit keeps a pod off every node whose kubelet
// would refuse it, going by numascout's CustomNodeResources. NUMAPreemption takes the place of
// DefaultPreemption, and evicts fewer pods where the room has to be on one NUMA node.
//
// To add them to a build of your own:
//
//	app.NewSchedulerCommand(
//		app.WithPlugin(numafit.Name, numafit.New),
//		app.WithPlugin(numafit.PreemptionName, numafit.NewPreemption),
//	)
//
// This package only translates between the framework and internal/placement/cache, which has the decisions.
// docs/reference/scheduler.md#in-your-own-build has the profile that goes with it.
//
// Once a node is chosen for a pod with DRA devices, handover.go has a private copy of the stock DynamicResources plugin
// allocate from the local devices, and gives its state to the original. That relies on the plugin keeping all its state
// for a pod under one key, which the tests of devices would show at an upgrade.
package numafit
