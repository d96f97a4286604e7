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
  - message: The cgroups agree with the kubelet's books.
    reason: Enforced
    status: "True"
    type: PinningEnforced
  - reason: WithinLimits
    status: "True"
    type: DetailComplete
  topologyPolicy: SingleNUMANodeContainerLevel
  topologyZone:
  - allocations:
    - consumer: default/loose/9ec70a2f-9556-4f4d-927b-e7980f8cfb39
      requests:
        lab.test/dongle: "2"
    attributes:
    - name: numascout.dev/books
      value: '{"cpus":"2-15","memory":[{"numa":0,"group":"0","blocks":1,"allocatable":{"hugepages-2Mi":67108864,"memory":777883648},"free":{"hugepages-2Mi":67108864,"memory":710774784}},{"numa":1,"group":"1","allocatable":{"hugepages-2Mi":67108864,"memory":921382912},"free":{"hugepages-2Mi":67108864,"memory":921382912}},{"numa":2,"group":"2","blocks":1,"allocatable":{"hugepages-2Mi":67108864,"memory":883802112},"free":{"hugepages-2Mi":67108864,"memory":816693248}},{"numa":3,"group":"3","allocatable":{"hugepages-2Mi":67108864,"memory":941445120},"free":{"hugepages-2Mi":67108864,"memory":941445120}}],"devices":[{"resource":"lab.test/bridge","id":"bridge0","numa":"0-1"},{"resource":"lab.test/bridge","id":"bridge1","numa":"2-3"},{"resource":"lab.test/dongle","id":"dongle0"},{"resource":"lab.test/dongle","id":"dongle1"},{"resource":"lab.test/flaky","id":"flaky0","numa":"3"},{"resource":"lab.test/flaky","id":"flaky1","numa":"3"},{"resource":"lab.test/nic","id":"nic0","numa":"0"},{"resource":"lab.test/nic","id":"nic1","numa":"1"},{"resource":"lab.test/nic","id":"nic2","numa":"2"},{"resource":"lab.test/nic","id":"nic3","numa":"2"}],"holders":[{"pod":"default/bridge/f8a878de-3b3c-4962-9e15-2b6ed6f86225","containers":[{"name":"app","cpus":"2","memory":["memory=64Mi@0"],"devices":{"lab.test/bridge":["bridge0"]}}]},{"pod":"default/loose/9ec70a2f-9556-4f4d-927b-e7980f8cfb39","containers":[{"name":"app","devices":{"lab.test/dongle":["dongle0","dongle1"],"lab.test/flaky":["flaky0"]}}]},{"pod":"default/nic/6eca69c8-9bc5-4413-ba94-9e5ef314294c","containers":[{"name":"app","cpus":"8-9","memory":["memory=64Mi@2"],"devices":{"lab.test/nic":["nic2","nic3"]}}]}]}'
    - name: numascout.dev/findings
      value: '[{"kind":"SharedCore","severity":"note","pod":"default/bridge/f8a878de-3b3c-4962-9e15-2b6ed6f86225","container":"app","expected":"whole
        cores for CPU 2","seen":"sibling CPU 3 in other hands","remedy":"Request whole
        cores, or set the CPU manager option full-pcpus-only."}]'
    - name: numascout.dev/format
      value: "1"
    - name: numascout.dev/kubelet
      value: '{"version":"v1.34.3","policy":"single-numa-node","scope":"container","cpuManager":"on","memoryManager":"on","reservedCPUs":"0-1","reservedMemory":{"0":{"memory":209715200},"2":{"memory":104857600}},"reconcileSeconds":10}'
    name: machine
    resources:
      allocatable:
        lab.test/dongle: "2"
      capacity:
        lab.test/dongle: "2"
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
    - allocations:
      - consumer: default/bridge/f8a878de-3b3c-4962-9e15-2b6ed6f86225
        requests:
          cpu: "1"
          lab.test/bridge: "1"
          memory: 64Mi
      attributes:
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
          lab.test/bridge: "1"
          lab.test/nic: "1"
          memory: 759652Ki
        capacity:
          cpu: "4"
          hugepages-2Mi: 64Mi
          lab.test/bridge: "1"
          lab.test/nic: "1"
          memory: 1029988Ki
      siblings:
      - attributes:
        - name: distance
          value: "12"
        name: "1"
        type: Numa
      type: Numa
    - allocations:
      - consumer: default/bridge/f8a878de-3b3c-4962-9e15-2b6ed6f86225
        requests:
          lab.test/bridge: "1"
      attributes:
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
          lab.test/bridge: "1"
          lab.test/nic: "1"
          memory: 899788Ki
        capacity:
          cpu: "4"
          hugepages-2Mi: 64Mi
          lab.test/bridge: "1"
          lab.test/nic: "1"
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
    - allocations:
      - consumer: default/nic/6eca69c8-9bc5-4413-ba94-9e5ef314294c
        requests:
          cpu: "2"
          lab.test/nic: "2"
          memory: 64Mi
      attributes:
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
          lab.test/bridge: "1"
          lab.test/nic: "2"
          memory: 863088Ki
        capacity:
          cpu: "4"
          hugepages-2Mi: 64Mi
          lab.test/bridge: "1"
          lab.test/nic: "2"
          memory: 1031024Ki
      siblings:
      - attributes:
        - name: distance
          value: "12"
        name: "3"
        type: Numa
      type: Numa
    - allocations:
      - consumer: default/loose/9ec70a2f-9556-4f4d-927b-e7980f8cfb39
        requests:
          lab.test/flaky: "1"
      attributes:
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
          lab.test/bridge: "1"
          lab.test/flaky: "2"
          memory: 919380Ki
        capacity:
          cpu: "4"
          hugepages-2Mi: 64Mi
          lab.test/bridge: "1"
          lab.test/flaky: "2"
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
