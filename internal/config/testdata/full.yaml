apiVersion: numascout.dev/v1alpha1
kind: AgentConfiguration
taints:
  drift: false
findings:
  remoteMemoryPercent: 25
  silenced: [Stranded, SharedCore]
nodeMetrics:
  enabled: true
  minInterval: 90s
deviceZones:
  nvidia.com/gpu: GPU
plugins:
  directory: /var/lib/katalyst/plugin-socks
  priorities:
    pcie-links: 10
overrides:
  # Café lab: every key that an override can have.
  - name: fpga-pool
    nodeLabelSelector: pool in (fpga, mixed)
    priority: 10
    settings:
      deviceZones:
        example.com/fpga: FPGA
      findings:
        silenced: [Misaligned]
  - name: canary
    nodeLabelSelector: canary
    priority: 20
    settings:
      objects:
        nodeResourceTopology: false
      deviceZones:
        nvidia.com/gpu: null
  - name: incident
    nodeNames: [worker-7]
    expires: 2099-01-31T18:00:00Z
    settings:
      taints:
        stale: false
