// Package oracle judges numascout by the kubelet's own code. It has nothing but tests, which run on Linux.
//
// Each seed gives a scenario: a machine, a kubelet configuration, and steps in which pods arrive, start and end. The
// real topology, device, CPU and memory managers play it. Before each admission, their checkpoints and PodResources
// answers go through the agent, a CustomNodeResource and the predictor. What is free, the verdict, the reason and each
// container's NUMA nodes must then agree with the kubelet's.
//
//	ORACLE_VERDICTS=200000 go -C test/oracle test -count 1 -timeout 0 -v ./...
//
// TestWhetherAKubeletStarts judges the rules on settings and checkpoints in the same way. It makes the changes in
// testdata/edits.yaml to sound configurations, and takes the kubelet's own code through its start.
//
// TestTryConfig judges kubectl numa try-config, once for every 20 of ORACLE_VERDICTS. A kubelet runs some pods, and is
// then given another configuration. It must start or fail as foretold, also with the fixes and on its old checkpoints.
// The pods come back in random orders, and in each order that was said to refuse or misalign one.
//
// The judge is the release of Kubernetes in go.mod. `make oracle-next` uses the one in next.mod, with the build tag next.
//
// These variables are read:
//
//	ORACLE_VERDICTS  how many verdicts to play at least (10000)
//	ORACLE_STARTS    how many starts to play at least (6000)
//	ORACLE_SEED      the first seed (0, whose plan is scripted)
//	ORACLE_REPLAY    one seed to play instead, several times since the kubelet chooses at random
//	ORACLE_SHRINK    how many failures, each of another kind, each process shrinks and prints (3)
//	ORACLE_PROFILE   a file for the CPU profile of the first process
//
// The kubelet's feature gates and paths belong to a process, so the work is shared among GOMAXPROCS child processes.
// Each has a private mount namespace, in a user namespace unless it runs as root, and changes nothing of the host.
//
// TestSimulation, which `make simulate` runs, puts a few such nodes under the real kube-scheduler with numascout's
// plugins. Each seed gives a plan of pods and faults, which is played on the clock of testing/synctest. The scheduler's
// promises are checked after every event. It reads these variables:
//
//	SIMULATION_EVENTS  how many events to play at least (50000). With 0 it plays one plan
//	SIMULATION_SEED    the first seed (0, whose plan is scripted)
//	SIMULATION_SHRINK  how many failures, each of another promise, each process shrinks and prints (3)
//
// In two plans of five the nodes have GPUs from DRA, and pods claim them. A pod that is bound without the Event
// RemoteDevices must then be aligned, as the kubelet's managers and its claim have it.
//
// A seed gives the same history each time, unless a choice that Kubernetes leaves to the order of a map makes a
// difference. A failure is therefore printed with the machines, their configurations and all that happened.
//
// TestControlPlane, which `make control-plane` runs, judges whole answers of kubectl numa. Such nodes join a real
// API server, kube-controller-manager and our scheduler. Each seed gives a cluster and eight steps, in which workloads
// are created, placed, scaled, rolled out and drained. The plugin is asked before each step, and then:
//
//   - what it calls Impossible must not complete, and what it calls Placed must;
//   - a placement that it prints must be accepted, and advice that is followed must work;
//   - fewer than one answer in twenty may be Unknown.
//
// It reads these variables:
//
//	CONTROL_PLANE_SCENARIOS  how many seeds to play (30)
//	CONTROL_PLANE_SEED       the first seed (0, whose plan is scripted). A run from 1 begins with a few fixed episodes
//	KUBEBUILDER_ASSETS       the directory of etcd, kube-apiserver and kube-controller-manager
//
// The controllers and the scheduler choose at random among equals, so a seed's later steps can differ between runs.
//
// TestControlPlaneWithGPUs, which `make gpu-alignment` runs, keeps four nodes of 8 DRA GPUs full of pods, under the stock
// scheduler and under ours. It prints how many pods are aligned, and how many GPUs are in use. It reads these variables:
//
//	GPU_PODS     how many pods each case admits once the nodes are full (8). The shares are judged from 200 on
//	GPU_SEED     the seed of the pods' sizes and lifetimes (1)
//	GPU_BACKLOG  how many pods are always waiting (12)
package oracle
