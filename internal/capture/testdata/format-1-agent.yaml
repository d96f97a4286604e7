apiVersion: node.katalyst.kubewharf.io/v1alpha1
kind: CustomNodeResource
metadata:
  labels:
    numascout.dev/managed: "true"
  name: node-fnlfmsjx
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
  - message: 'Pod node-fnlfmsjx/drifting: expected CPUs 4-5, seen CPUs 4-7. `kubectl
      numa findings` has the remedy.'
    reason: CPUDrift
    status: "False"
    type: PinningEnforced
  - reason: WithinLimits
    status: "True"
    type: DetailComplete
  topologyPolicy: SingleNUMANodeContainerLevel
  topologyZone:
  - attributes:
    - name: numascout.dev/books
      value: '{"cpus":"2-15","memory":[{"numa":0,"group":"0","allocatable":{"hugepages-2Mi":67108864,"memory":987598848},"free":{"hugepages-2Mi":67108864,"memory":987598848}},{"numa":1,"group":"1","blocks":1,"allocatable":{"hugepages-2Mi":67108864,"memory":921382912},"free":{"hugepages-2Mi":67108864,"memory":912994304}},{"numa":2,"group":"2","blocks":1,"allocatable":{"hugepages-2Mi":67108864,"memory":988659712},"free":{"hugepages-2Mi":67108864,"memory":980271104}},{"numa":3,"group":"3","allocatable":{"hugepages-2Mi":67108864,"memory":941445120},"free":{"hugepages-2Mi":67108864,"memory":941445120}}],"devices":[{"resource":"lab.test/nic","id":"nic0","numa":"1"}],"holders":[{"pod":"node-fnlfmsjx/drifting/b2999b9f-dfa7-4e30-9c02-eccc0809d346","containers":[{"name":"app","cpus":"4-5","memory":["memory=8Mi@1"]}]},{"pod":"node-fnlfmsjx/remote/296c4e72-45da-48a2-a5bb-2be281d5784a","containers":[{"name":"app","cpus":"8-10","memory":["memory=8Mi@2"]}]}]}'
    - name: numascout.dev/findings
      value: '[{"kind":"CPUDrift","severity":"error","pod":"node-fnlfmsjx/drifting/b2999b9f-dfa7-4e30-9c02-eccc0809d346","container":"app","expected":"CPUs
        4-5","seen":"CPUs 4-7","since":"2027-01-01T05:53:20Z","remedy":"Restart the
        container or the kubelet to pin it again. Then find what rewrites cpusets:
        the runtime, a systemd reload, an NRI plugin or a tuning daemon."},{"kind":"RemoteMemory","severity":"warning","pod":"node-fnlfmsjx/remote/296c4e72-45da-48a2-a5bb-2be281d5784a","container":"app","expected":"anonymous
        memory and hugepages on NUMA 2","seen":"more than 10% on other nodes","since":"2027-01-01T05:53:22Z","remedy":"Restart
        the container, and check its cpuset.mems and any memory policy that it sets."},{"kind":"SharedCore","severity":"note","pod":"node-fnlfmsjx/remote/296c4e72-45da-48a2-a5bb-2be281d5784a","container":"app","expected":"whole
        cores for CPUs 8-10","seen":"sibling CPU 11 in other hands","since":"2027-01-01T05:53:20Z","remedy":"Request
        whole cores, or set the CPU manager option full-pcpus-only."}]'
    - name: numascout.dev/format
      value: "1"
    - name: numascout.dev/kubelet
      value: '{"version":"v1.34.3","policy":"single-numa-node","scope":"container","cpuManager":"on","memoryManager":"on","reservedCPUs":"0-1","reconcileSeconds":1}'
    name: machine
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
          memory: 964452Ki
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
    - allocations:
      - consumer: node-fnlfmsjx/drifting/b2999b9f-dfa7-4e30-9c02-eccc0809d346
        requests:
          cpu: "2"
          memory: 8Mi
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
      - name: nic0
        resources:
          allocatable:
            lab.test/nic: "1"
          capacity:
            lab.test/nic: "1"
        type: NIC
      name: "1"
      resources:
        allocatable:
          cpu: "4"
          hugepages-2Mi: 64Mi
          lab.test/nic: "1"
          memory: 899788Ki
        capacity:
          cpu: "4"
          hugepages-2Mi: 64Mi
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
      - consumer: node-fnlfmsjx/remote/296c4e72-45da-48a2-a5bb-2be281d5784a
        requests:
          cpu: "3"
          memory: 8Mi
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
          memory: 965488Ki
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
