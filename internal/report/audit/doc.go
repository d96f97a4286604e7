// Package audit compares what the kernel enforces with what the kubelet has assigned. It does no
// I/O and reads no clock. docs/reference/findings.md describes each kind of finding.
//
// A finding's text contains no live measurement, so that an idle node causes no writes.
//
// A problem becomes a finding once it has outlasted a grace period. For RestartRisk, that starts again whenever a
// checkpoint changes: the kubelet saves one admission in several writes, and would itself reject the file in between.
//
// The audit pauses while the kubelet is down or starting, and while AllocationsCurrent is False. Pods that come and go
// do not pause it. Only RestartRisk and Refusals are raised or cleared during a pause. Grace periods keep running
// through it, and start again in two cases. The first is a pause of 2 seconds or more in which the kubelet was down or
// listed no pods, because a restarted kubelet needs time to repair cpusets. The second is any pause of four reconcile
// periods or more.
package audit
