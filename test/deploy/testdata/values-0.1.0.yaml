image:
  # No image is published. This is the name that `make image` gives to its archive.
  repository: localhost/numascout
  # The chart's appVersion if empty. A digest wins over a tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The kubelet's --root-dir.
kubeletRoot: /var/lib/kubelet
# The kubelet keeps this folder here whatever its root is.
devicePluginDir: /var/lib/kubelet/device-plugins
# The kubelet's --config, read where /configz is refused, as before Kubernetes 1.33.
# config.yaml in kubeletRoot if empty.
kubeletConfig: ""
# Publishes cache and memory-bandwidth control. Every selected node must have /sys/fs/resctrl.
resctrl: false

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
affinity: {}
podLabels: {}
podAnnotations: {}
seLinuxOptions: {}
maxUnavailable: 10%

metrics:
  # Serves /metrics and the probes.
  port: 9464
  # These two need the Prometheus Operator's CRDs.
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
