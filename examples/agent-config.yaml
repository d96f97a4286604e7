apiVersion: numascout.dev/v1alpha1
kind: AgentConfiguration
overrides:
  - name: gpu-pool
    nodeLabelSelector: pool=gpu
    settings:
      deviceZones: {nvidia.com/gpu: GPU}
