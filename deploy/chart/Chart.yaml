apiVersion: v2
name: numascout
description: Publishes each node's NUMA topology, and which pod holds what.
type: application
version: 0.3.0
appVersion: v0.3.0
kubeVersion: ">=1.31.0-0"
keywords: [numa, topology, kubelet]
