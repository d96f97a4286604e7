// Package admission predicts what a kubelet will do with a pod, and says why. It does no I/O.
//
// A Node is built once and never changes. A Simulator plays the kubelet's topology, device, CPU and
// memory managers on a copy of its state, and returns a Result in codes. Where the kubelet leaves a
// choice to chance, every choice is played. A Result can be applied to give the next Node, from
// which the pod can be released again. Node.Predict adds the kubelet's other admit handlers and the
// scheduler's checks, and puts the answer into words. docs/concepts/guarantees.md has its limits.
//
// Hints are searched and not listed, so a pod with many devices is quick even on 34 NUMA nodes. The exception is
// numa-allocation-strategy under best-effort, where no hint is preferred: the result then depends on the kubelet's
// order, so every combination is played. Where a setting is not known, each combination with which a kubelet starts
// goes on from its own placement, so that later pods are judged rightly too.
package admission
