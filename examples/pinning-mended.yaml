# The fields of pinning.yaml, with the reservations that try-config asks for on the nodes of unpinned.json.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicy: static
memoryManagerPolicy: Static
topologyManagerPolicy: single-numa-node
kubeReserved:
  cpu: "1"
  memory: 2Gi
reservedMemory:
  - numaNode: 0
    limits:
      memory: 2148Mi
