apiVersion: node.katalyst.kubewharf.io/v1alpha1
kind: CustomNodeResource
metadata:
  labels:
    numascout.dev/managed: "true"
  name: numa-lab
spec:
  nodeResourceProperties:
  - propertyName: numa
    propertyQuantity: "4"
  - propertyName: cpu
    propertyQuantity: "16"
  - propertyName: memory
    propertyQuantity: 4011252Ki
  - propertyName: cis
status:
  conditions:
  - reason: Running
    status: "True"
    type: AgentReady
  - reason: KubeletRead
    status: "True"
    type: AllocationsCurrent
  - reason: Configz
    status: "True"
    type: PolicyKnown
  - message: No container has exclusive CPUs or pinned memory, so nothing is pinned.
    reason: NothingPinned
    status: "True"
    type: PinningEnforced
  - reason: WithinLimits
    status: "True"
    type: DetailComplete
  topologyPolicy: SingleNUMANodeContainerLevel
  topologyZone:
  - attributes:
    - name: numascout.dev/books
      value: '{"cpus":"2-15","memory":[{"numa":0,"group":"0","allocatable":{"hugepages-2Mi":67108864,"memory":777883648},"free":{"hugepages-2Mi":67108864,"memory":777883648}},{"numa":1,"group":"1","allocatable":{"hugepages-2Mi":67108864,"memory":921382912},"free":{"hugepages-2Mi":67108864,"memory":921382912}},{"numa":2,"group":"2","allocatable":{"hugepages-2Mi":67108864,"memory":883802112},"free":{"hugepages-2Mi":67108864,"memory":883802112}},{"numa":3,"group":"3","allocatable":{"hugepages-2Mi":67108864,"memory":941445120},"free":{"hugepages-2Mi":67108864,"memory":941445120}}],"freeDeviceCounts":[{"resource":"devices.example.com/d0","count":1000},{"resource":"devices.example.com/d1","count":1000},{"resource":"devices.example.com/d2","count":1000},{"resource":"devices.example.com/d3","count":1000},{"resource":"devices.example.com/d4","count":1000},{"resource":"devices.example.com/d5","count":1000},{"resource":"devices.example.com/d6","count":1000},{"resource":"devices.example.com/d7","count":1000}]}'
    - name: numascout.dev/format
      value: "2"
    - name: numascout.dev/kubelet
      value: '{"version":"v1.34.3","policy":"single-numa-node","scope":"container","cpuManager":"on","memoryManager":"on","reservedCPUs":"0-1","reservedMemory":{"0":{"memory":209715200},"2":{"memory":104857600}},"allowedUnsafeSysctls":[],"reconcileSeconds":10}'
    name: machine
    resources:
      allocatable:
        devices.example.com/d0: 1k
        devices.example.com/d1: 1k
        devices.example.com/d2: 1k
        devices.example.com/d3: 1k
        devices.example.com/d4: 1k
        devices.example.com/d5: 1k
        devices.example.com/d6: 1k
        devices.example.com/d7: 1k
      capacity:
        devices.example.com/d0: 1k
        devices.example.com/d1: 1k
        devices.example.com/d2: 1k
        devices.example.com/d3: 1k
        devices.example.com/d4: 1k
        devices.example.com/d5: 1k
        devices.example.com/d6: 1k
        devices.example.com/d7: 1k
    type: Machine
  - attributes:
    - name: numascout.dev/cores
      value: '["0-1","2-3","4-5","6-7"]'
    children:
    - attributes:
      - name: cpu_lists
        value: 0-7
      name: "0"
      resources:
        allocatable:
          cpu: "6"
        capacity:
          cpu: "8"
      type: L3CacheGroup
    - attributes:
      - name: cpu_lists
        value: 0-3
      - name: numa_distance
        value: 10,12,21,21
      - name: sockets
        value: "0"
      name: "0"
      resources:
        allocatable:
          cpu: "2"
          hugepages-2Mi: 64Mi
          memory: 759652Ki
        capacity:
          cpu: "4"
          hugepages-2Mi: 64Mi
          memory: 1029988Ki
      siblings:
      - attributes:
        - name: distance
          value: "12"
        name: "1"
        type: Numa
      type: Numa
    - attributes:
      - name: cpu_lists
        value: 4-7
      - name: numa_distance
        value: 12,10,21,21
      - name: sockets
        value: "0"
      children:
      - attributes:
        - name: numascout.dev/device
          value: "1041"
        - name: numascout.dev/driver
          value: virtio-pci
        - name: numascout.dev/interfaces
          value: eth0
        - name: numascout.dev/vendor
          value: 1af4
        name: "0000:41:00.0"
        type: NIC
      name: "1"
      resources:
        allocatable:
          cpu: "4"
          hugepages-2Mi: 64Mi
          memory: 899788Ki
        capacity:
          cpu: "4"
          hugepages-2Mi: 64Mi
          memory: 965324Ki
      siblings:
      - attributes:
        - name: distance
          value: "12"
        name: "0"
        type: Numa
      type: Numa
    name: "0"
    type: Socket
  - attributes:
    - name: numascout.dev/cores
      value: '["8-9","10-11","12-13","14-15"]'
    children:
    - attributes:
      - name: cpu_lists
        value: 8-15
      name: "1"
      resources:
        allocatable:
          cpu: "8"
        capacity:
          cpu: "8"
      type: L3CacheGroup
    - attributes:
      - name: cpu_lists
        value: 8-11
      - name: numa_distance
        value: 21,21,10,12
      - name: sockets
        value: "1"
      children:
      - attributes:
        - name: numascout.dev/device
          value: "0010"
        - name: numascout.dev/driver
          value: nvme
        - name: numascout.dev/interfaces
          value: nvme0
        - name: numascout.dev/vendor
          value: 1b36
        name: 0000:81:00.0
        type: Storage
      name: "2"
      resources:
        allocatable:
          cpu: "4"
          hugepages-2Mi: 64Mi
          memory: 863088Ki
        capacity:
          cpu: "4"
          hugepages-2Mi: 64Mi
          memory: 1031024Ki
      siblings:
      - attributes:
        - name: distance
          value: "12"
        name: "3"
        type: Numa
      type: Numa
    - attributes:
      - name: cpu_lists
        value: 12-15
      - name: numa_distance
        value: 21,21,12,10
      - name: sockets
        value: "1"
      name: "3"
      resources:
        allocatable:
          cpu: "4"
          hugepages-2Mi: 64Mi
          memory: 919380Ki
        capacity:
          cpu: "4"
          hugepages-2Mi: 64Mi
          memory: 984916Ki
      siblings:
      - attributes:
        - name: distance
          value: "12"
        name: "2"
        type: Numa
      type: Numa
    name: "1"
    type: Socket
