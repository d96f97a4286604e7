package main

import (
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"

	"k8s.io/klog/v2"
)

// softMemoryLimit, with the binary's own pages, keeps the agent under 100 MiB of resident memory.
// The live heap is well below it even with 12,500 pods on the node.
const softMemoryLimit = 64 << 20

// startDaemon sets the process up to run for long beside pinned workloads, and returns its log.
func startDaemon() *slog.Logger {
	// One thread's worth of work, and every further one costs wake-ups and memory. The default
	// would be one for each of the node's CPUs.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	// The collector would let a passing peak, such as an 18 MB reply, double the heap.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	klog.SetSlogLogger(log)
	return log
}
