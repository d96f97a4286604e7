// Package tokens decides which tokens a node offers. A token is a placeholder device that stands for one DRA GPU. The
// kubelet knows nothing of where DRA's devices are, but it puts a container on a NUMA node that has tokens for it.
// This package does no I/O. Below it, plugin is the device plugin.
//
// On each NUMA node, the plugin keeps as many free tokens as free GPUs:
//
//   - A pod without tokens holds a GPU or a partition of it, or a free GPU is tainted: withdraws a token from that NUMA
//     node.
//   - A pod holds a token on one NUMA node and a GPU on another: moves a free token the other way.
//   - A claim has a GPU by admin access: counts the GPU as free.
//   - The driver has no slice with a GPU, as after a restart of the kubelet: goes by the GPUs that it saw last.
//   - The kubelet is starting: withdraws every token until the running pods are admitted again.
package tokens
