image:
  # The agent's image. `make chart` sets this to its IMAGE, which is also the name that `make push` uses.
  repository: localhost/numascout
  # The chart's appVersion if empty. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The kubelet's --root-dir.
kubeletRoot: /var/lib/kubelet
# The kubelet keeps this directory here whatever its root is.
devicePluginDir: /var/lib/kubelet/device-plugins
# The kubelet's --config, read where /configz is refused, as before Kubernetes 1.33.
# config.yaml in kubeletRoot if empty. Say none if the kubelet has no such flag.
kubeletConfig: ""
# The kubelet's --config-dir, or none. If empty, it is the file's name with .d added, if that exists.
# With a kubeletConfig outside kubeletRoot, set this too: the policy is not known without it.
kubeletConfigDir: ""
# Publishes cache and memory-bandwidth control. Every selected node must have /sys/fs/resctrl.
resctrl: false
# How the node's cgroups are mounted read-only. The pod does not start on a node that the choice does not suit.
# `recursive` suits either cgroup version, on a runtime with recursive read-only mounts, such as containerd 2.
# `v2` and `v1` suit that version on any runtime.
# `auto` is recursive if Helm finds that every selected node's runtime can do it, and otherwise v2, as under `helm template`.
cgroupMount: auto

# Which CRDs to install. One that is there already, and not this release's, is left alone.
crds:
  customNodeResource: true
  nodeResourceTopology: true

# The AgentConfiguration, less apiVersion and kind. Agents reload it without a restart.
config: {}
# Replaces the zones that another producer wrote.
takeOver: false

# Lets an agent write only its own node's objects.
admissionPolicy: true
# Lets an agent read only its own node's pods, by constrained impersonation. With false it may list every
# pod in the cluster. auto is true if Helm sees the API of Kubernetes 1.36, which has that feature by default.
impersonateNode: auto
# With false an agent may read no pod at all. docs/reference/security.md#reading-no-pods says what that costs.
watchPods: true

# Keep a request below its limit: the kubelet would pin a Guaranteed agent's memory to a NUMA node.
resources:
  agent:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 256Mi}
  mirror:
    requests: {cpu: 5m, memory: 24Mi}
    limits: {memory: 128Mi}

# An evicted agent leaves objects behind that a scheduler goes on trusting.
priorityClassName: system-node-critical
tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
# The chart adds to this that the agent keeps off Fargate and virtual-kubelet nodes.
affinity: {}
podLabels: {}
podAnnotations: {}
# How many nodes are without an agent at one time during an upgrade.
maxUnavailable: 10%

# For both containers of the agent's pod.
seLinuxOptions: {}
# A type for one container, which wins over seLinuxOptions.type.
seLinuxTypes:
  agent: ""
  mirror: ""
openShift:
  # Creates the agent's SecurityContextConstraints. Unless a type is given above, the agent then runs as
  # container_device_plugin_t and the mirror as spc_t.
  enabled: false

# Where the Jobs run that check `config` before an install, upgrade or rollback, and remove the objects after an uninstall.
hooks:
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists}

metrics:
  # Serves /metrics and the probes.
  port: 9464
  # Scrapes the agents and the scheduler. Needs the Prometheus Operator's CRDs.
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  # The alerts, as a PrometheusRule. Needs those CRDs too.
  alerts:
    enabled: false
    labels: {}
  # A Grafana dashboard, in a ConfigMap for the sidecar of Grafana's chart to load.
  dashboard:
    enabled: false
    # The release's namespace if empty.
    namespace: ""
    # The ConfigMap also has the label grafana_dashboard: "1", unless you give that another value.
    labels: {}
    annotations: {}

# A second scheduler, for pods that have `schedulerName: numascout`. Enable it in one release of a cluster.
scheduler:
  enabled: false
  # Lets a pinned pod go to a node whose data cannot be trusted, if no other node is found.
  allowUntrustedNodes: false
  # Otherwise such a node takes no pinned pod for this long. After that it is a last resort, for one pod at a time.
  untrustedNodeTimeout: 2m
  # Makes a pinned pod wait rather than take a DRA device on another NUMA node. With false, it takes one if no node has a
  # local one, and gets a RemoteDevices Event.
  requireLocalDevices: false
  # Sets schedulerName on every new pod that could be pinned, outside kube-system. Needs Kubernetes 1.36.
  optInPinnedPods: false
  namespaceOptIn:
    # Sets schedulerName on new pods in namespaces labelled numascout.dev/scheduler=true. Needs Kubernetes 1.36.
    enabled: false
  # It shares image.pullPolicy and image.pullSecrets with the agent.
  image:
    # image.repository with -scheduler added if empty, which is the name that `make push` gives to it.
    repository: ""
    # The agent's tag if empty. A digest wins over a tag.
    tag: ""
    digest: ""
  # One replica leads, and the others stand by.
  replicas: 2
  # More of kube-scheduler's flags.
  extraArgs: []
  # Raise the memory for more than 10,000 pods: see docs/reference/figures.md#memory. There is no limit, because
  # a scheduler's memory grows with the cluster.
  resources:
    requests: {cpu: 100m, memory: 512Mi}
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  affinity: {}

# Steers the kubelet to a NUMA node that has free DRA GPUs. A device plugin offers one token, numascout.dev/gpu, for each GPU,
# and admission policies give tokens to the Guaranteed pods of our scheduler. Needs Kubernetes 1.36.
# Read docs/reference/tokens.md first.
#
# As with any device plugin, the kubelet fails a pod that has tokens, for good, if:
#   - its node reboots without being drained
#   - the kubelet restarts while that pod's container is not running, and admits the pod before the plugin is back
#   - it reaches its node just as the plugin crashes or is deleted, or on Kubernetes 1.36 is replaced
#   - its GPU is tainted or removed between its binding and its admission
# Such a pod fits only nodes that offer tokens. Turning this off, or uninstalling, leaves the plugin running for the pods
# that have tokens. Delete it yourself once they have ended.
draTokens:
  enabled: false
  # The fewest GPUs that a NUMA node with GPUs has, on any node: 4 on two sockets with eight GPUs. A container that asks for
  # more gets no tokens. If this is too high, it gets tokens that no NUMA node has, and waits.
  gpusPerNUMANode: 1
  # The GPUs' DRA driver.
  driver: gpu.nvidia.com
  # The attribute `type` of a whole GPU. A device without that attribute is one too.
  deviceType: gpu
  # The DeviceClasses by which claims ask for those GPUs.
  deviceClasses: [gpu.nvidia.com]
  # The extended resources that those classes serve. Leave out one that a device plugin serves on some of your nodes.
  extendedResources: [nvidia.com/gpu]
  # Added to the agent's. The plugin also has the agent's image, affinity, tolerations, priority and SELinux type.
  nodeSelector: {}
  resources:
    requests: {cpu: 5m, memory: 32Mi}
    limits: {memory: 256Mi}
