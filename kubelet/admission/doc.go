// Package admission predicts what a kubelet will do with a pod, and says why. It does no I/O.
//
// A Node is built once and never changes. Each prediction plays the kubelet's topology, CPU,
// memory and device managers on a copy of its books. Where the kubelet leaves a choice to chance,
// every choice is played, and the answer is Unknown unless they agree. docs/predictor.md has the
// rules and their limits.
package admission
