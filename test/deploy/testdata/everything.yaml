image:
  repository: registry.example/numascout
  digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
  pullSecrets: [login]
kubeletRoot: /data/kubelet
kubeletConfig: /etc/kubelet.json
resctrl: true
config:
  deviceZones: {nvidia.com/gpu: GPU}
  plugins: {directory: /run/numascout-plugins}
takeOver: true
resources:
  agent: {limits: {memory: 300Mi}}
  mirror: {limits: {memory: 99Mi}}
priorityClassName: ""
tolerations: [{key: gpu, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: numa, operator: Exists}]}]
podLabels: {team: platform}
podAnnotations: {note: text}
seLinuxOptions: {type: spc_t}
maxUnavailable: 3
metrics: {port: 8080}
