// Package kubelet is the one model of the kubelet: its machine and configuration, what a pod asks
// of it, what it has assigned, and the rules by which it assigns, releases and aligns. It does no
// I/O. Each rule names the file of Kubernetes that it models; a path without a prefix is below
// pkg/kubelet. The packages below it predict admission, and convert to and from the published objects.
//
// Values are never changed once built, so they are shared freely. The JSON forms of Config,
// Allocations, Finding and Rejection are stored in CustomNodeResources, and the others in captures
// and snapshots: add fields, but never rename or retype one.
package kubelet
