// Package agent runs the node agent. Its loop (loop.go) reads the sources (sources.go), passes what
// they observed to report.Build, and hands the result to the reporter (publish.go).
//
// # The loop
//
// The loop is one goroutine. On each pass it calls every source's update. If one of them reports a change, or a grace
// period has ended, it calls Build and publishes the report. It then sleeps until a source wakes it or has asked for
// another pass. It never waits for a write, a plugin or a debug client. At the start it gives the sources up to 3 s for
// their first attempts, so that the first write does not say "unknown" of what is about to be known. It waits up to 15
// s for a policy that the stored object already has. To decide on that wait, the loop reads the topology policy from
// both the stored object and the kubelet's configuration.
//
// Each source has its own times to read:
//
//   - The Node, its pods and its ResourceSlices (cluster.go): on watch events.
//   - The agent's settings (settings.go): with each poll of the kubelet.
//   - The stored objects (stored.go): at the start.
//   - PodResources and the checkpoints (kubelet.go): on inotify events, 100 ms after a change to the pods that List may
//     lack, and every 1.2 s.
//   - Hardware (hardware.go): every minute, and after a restart of the kubelet.
//   - The kubelet's configuration (kubeletconfig.go): at the start, after a restart of the kubelet, and until /configz
//     answers.
//   - Cgroups, usage counters and interrupts (kernel.go): every 4 s, 10 s and 30 s.
//   - Reporter plugins (plugins.go): when a plugin's answer changes.
//
// The sources look back at the last report for two things: when a new reading of the kubelet or the cgroups would be
// worth taking, and which CPUs and interrupts to sample.
//
// # Reading the kubelet
//
// An admission or a deletion changes the kubelet's state files or the pods' cgroups, so inotify brings it at once. The
// first event is read immediately, and after a change of the objects the loop rests for 25 ms to merge the rest of the
// burst. Such a reading calls only List. The poll also calls GetAllocatableResources, and catches what has no event,
// such as a forced deletion. Replies that have not changed, in whatever order they come, are not decoded. A new
// connection is taken as a possible restart of the kubelet.
//
// The kubelet allows 100 calls a second, in bursts of 10, to all its clients together. The agent makes at most 45, in
// bursts of 5. A call has a deadline of 2 s, and is made once more if it misses that. A reply may have 32 MiB.
//
// The kubelet is read on the loop's own goroutine, so that a grace period never ends on an old reading. Slower sources
// have goroutines of their own. The audit runs only on a new reading of the cgroups, and only if something has changed
// since the last audit, so it does not delay the publishing of an admission.
//
// # The mirror
//
// The kubelet's root directory also holds every pod's secrets. The chart therefore mounts it only in a second
// container, the "mirror", which has no token and copies just the files that the agent needs. Once a second and after
// each change, if every copy is current, the mirror renews the time of a stamp file. From that the ledger knows which
// admissions the copies must have. The agent distrusts the copy when that stamp is more than 3 s old, and numascout
// mirror --check then fails too.
//
// # Watches
//
// A pod's absence from an outdated list does not show that the pod has ended, so each watch knows whether it is
// current. A watch that closes cleanly is resumed, and stays current. After any error it is not current until a new,
// consistent list succeeds. Lists are read in pages, and each object is trimmed to the few fields that the agent uses
// before the next page is read.
package agent
