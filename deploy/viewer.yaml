# All that kubectl numa reads. Bind it with, for example:
#   kubectl create clusterrolebinding numascout-viewers --clusterrole numascout-viewer --group sre
# Leave out the rules for pods and apps to hide their specs: the plugin then says what it cannot tell.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: numascout-viewer
rules:
  - apiGroups: [node.katalyst.kubewharf.io]
    resources: [customnoderesources]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [resourcequotas, limitranges, namespaces]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # For fit deploy/NAME, sts/NAME and ds/NAME.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [list]
