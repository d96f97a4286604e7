# The fields that turn pinning on, for kubectl numa try-config. This first attempt lacks the reservations.
cpuManagerPolicy: static
memoryManagerPolicy: Static
topologyManagerPolicy: single-numa-node
