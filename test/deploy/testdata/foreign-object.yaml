apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata: {name: foreign}
zones: []
