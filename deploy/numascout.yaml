# Generated from deploy/chart by `make generate`. docs/install.md says how to set the image.
# For Kubernetes 1.31 on. The agent may list every pod, so from 1.36 use numascout-1.36.yaml.
# To leave the CRDs alone, as beside Katalyst or NFD, and always with `kubectl delete`, add:
#   -l app.kubernetes.io/component=agent
---
# Source: numascout/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: numascout
  namespace: kube-system
  labels:
    app.kubernetes.io/name: numascout
    app.kubernetes.io/instance: "numascout"
    app.kubernetes.io/component: agent
automountServiceAccountToken: false
---
# Source: numascout/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: numascout
  namespace: kube-system
  labels:
    app.kubernetes.io/name: numascout
    app.kubernetes.io/instance: "numascout"
    app.kubernetes.io/component: agent
data:
  config.yaml: |
    apiVersion: numascout.dev/v1alpha1
    kind: AgentConfiguration

---
# Source: numascout/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/component: crd
    app.kubernetes.io/name: numascout
  name: customnoderesources.node.katalyst.kubewharf.io
spec:
  group: node.katalyst.kubewharf.io
  names:
    kind: CustomNodeResource
    listKind: CustomNodeResourceList
    plural: customnoderesources
    shortNames:
    - kcnr
    singular: customnoderesource
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.topologyPolicy
      name: Policy
      type: string
    - jsonPath: .status.conditions[?(@.type=="AgentReady")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="AllocationsCurrent")].status
      name: Current
      type: string
    - jsonPath: .status.conditions[?(@.type=="PinningEnforced")].status
      name: Enforced
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CustomNodeResource says what a node's hardware is and who holds
          it. It has the Node's name.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec holds the node's fixed facts and its taints.
            properties:
              nodeResourceProperties:
                items:
                  description: 'Property is a named fact: a quantity or a list of
                    words.'
                  properties:
                    propertyName:
                      type: string
                    propertyQuantity:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    propertyValues:
                      items:
                        type: string
                      type: array
                  required:
                  - propertyName
                  type: object
                type: array
              taints:
                items:
                  description: Taint keeps one class of pod off the node.
                  properties:
                    effect:
                      type: string
                    key:
                      type: string
                    qosLevel:
                      description: QoSLevel is one of Katalyst's classes of pod.
                      enum:
                      - reclaimed_cores
                      - shared_cores
                      - dedicated_cores
                      - system_cores
                      type: string
                    timeAdded:
                      format: date-time
                      type: string
                    value:
                      type: string
                  required:
                  - effect
                  - key
                  - qosLevel
                  type: object
                type: array
            type: object
          status:
            description: Status holds what changes as pods come and go.
            properties:
              conditions:
                items:
                  description: Condition says how far to trust the object.
                  properties:
                    lastHeartbeatTime:
                      description: LastHeartbeatTime is when the status, reason or
                        message last changed.
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              nodeMetricStatus:
                description: NodeMetricStatus is measured use of CPU and memory.
                properties:
                  groupMetric:
                    items:
                      description: GroupMetric is use by one class of pod.
                      properties:
                        QoSLevel:
                          description: QoSLevel is one of Katalyst's classes of pod.
                          enum:
                          - reclaimed_cores
                          - shared_cores
                          - dedicated_cores
                          - system_cores
                          type: string
                        genericUsage:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: ResourceList is a set of (resource name, quantity)
                            pairs.
                          type: object
                        numaUsage:
                          items:
                            description: NUMAUsage is use on one NUMA node.
                            properties:
                              numaId:
                                type: integer
                              usage:
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                description: ResourceList is a set of (resource name,
                                  quantity) pairs.
                                type: object
                            required:
                            - numaId
                            - usage
                            type: object
                          type: array
                        podList:
                          description: PodList has namespace/name of each pod that
                            was measured.
                          items:
                            type: string
                          type: array
                      required:
                      - QoSLevel
                      type: object
                    type: array
                  nodeMetric:
                    description: Usage is use in all, and by NUMA node.
                    properties:
                      genericUsage:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: ResourceList is a set of (resource name, quantity)
                          pairs.
                        type: object
                      numaUsage:
                        items:
                          description: NUMAUsage is use on one NUMA node.
                          properties:
                            numaId:
                              type: integer
                            usage:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                x-kubernetes-int-or-string: true
                              description: ResourceList is a set of (resource name,
                                quantity) pairs.
                              type: object
                          required:
                          - numaId
                          - usage
                          type: object
                        type: array
                    type: object
                  updateTime:
                    format: date-time
                    type: string
                required:
                - updateTime
                type: object
              resources:
                description: Resources is what a zone or a node offers.
                properties:
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: Allocatable is capacity less reservations, before
                      any allocation.
                    type: object
                  capacity:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: ResourceList is a set of (resource name, quantity)
                      pairs.
                    type: object
                  resourcePackages:
                    items:
                      description: ResourcePackage is a named share of the resources.
                      properties:
                        allocatable:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: ResourceList is a set of (resource name, quantity)
                            pairs.
                          type: object
                        attributes:
                          items:
                            description: Attribute is a named fact about a zone.
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                            required:
                            - name
                            - value
                            type: object
                          type: array
                        packageName:
                          type: string
                      required:
                      - packageName
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - packageName
                    x-kubernetes-list-type: map
                  resourcePools:
                    items:
                      description: ResourcePool is a named share of the resources,
                        between two bounds.
                      properties:
                        attributes:
                          items:
                            description: Attribute is a named fact about a zone.
                            properties:
                              name:
                                type: string
                              value:
                                type: string
                            required:
                            - name
                            - value
                            type: object
                          type: array
                        maxAllocatable:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: ResourceList is a set of (resource name, quantity)
                            pairs.
                          type: object
                        minAllocatable:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: ResourceList is a set of (resource name, quantity)
                            pairs.
                          type: object
                        poolName:
                          type: string
                      required:
                      - poolName
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - poolName
                    x-kubernetes-list-type: map
                type: object
              topologyPolicy:
                default: none
                description: TopologyPolicy is the kubelet's topology policy and scope,
                  or Unknown.
                type: string
              topologyZone:
                items:
                  description: Zone is a part of the machine, what it offers and who
                    holds it.
                  properties:
                    allocations:
                      items:
                        description: Allocation is what one pod holds in a zone.
                        properties:
                          consumer:
                            description: Consumer is namespace/name/uid.
                            type: string
                          requests:
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                              x-kubernetes-int-or-string: true
                            description: ResourceList is a set of (resource name,
                              quantity) pairs.
                            type: object
                        required:
                        - consumer
                        type: object
                      type: array
                    attributes:
                      items:
                        description: Attribute is a named fact about a zone.
                        properties:
                          name:
                            type: string
                          value:
                            type: string
                        required:
                        - name
                        - value
                        type: object
                      type: array
                    children:
                      description: Children are zones. A CRD's schema cannot be recursive.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      type: string
                    resources:
                      description: Resources is what a zone or a node offers.
                      properties:
                        allocatable:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: Allocatable is capacity less reservations,
                            before any allocation.
                          type: object
                        capacity:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                            x-kubernetes-int-or-string: true
                          description: ResourceList is a set of (resource name, quantity)
                            pairs.
                          type: object
                        resourcePackages:
                          items:
                            description: ResourcePackage is a named share of the resources.
                            properties:
                              allocatable:
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                description: ResourceList is a set of (resource name,
                                  quantity) pairs.
                                type: object
                              attributes:
                                items:
                                  description: Attribute is a named fact about a zone.
                                  properties:
                                    name:
                                      type: string
                                    value:
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                              packageName:
                                type: string
                            required:
                            - packageName
                            type: object
                          type: array
                          x-kubernetes-list-map-keys:
                          - packageName
                          x-kubernetes-list-type: map
                        resourcePools:
                          items:
                            description: ResourcePool is a named share of the resources,
                              between two bounds.
                            properties:
                              attributes:
                                items:
                                  description: Attribute is a named fact about a zone.
                                  properties:
                                    name:
                                      type: string
                                    value:
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                type: array
                              maxAllocatable:
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                description: ResourceList is a set of (resource name,
                                  quantity) pairs.
                                type: object
                              minAllocatable:
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                  x-kubernetes-int-or-string: true
                                description: ResourceList is a set of (resource name,
                                  quantity) pairs.
                                type: object
                              poolName:
                                type: string
                            required:
                            - poolName
                            type: object
                          type: array
                          x-kubernetes-list-map-keys:
                          - poolName
                          x-kubernetes-list-type: map
                      type: object
                    siblings:
                      items:
                        description: Sibling points at a neighbouring zone.
                        properties:
                          attributes:
                            items:
                              description: Attribute is a named fact about a zone.
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                              required:
                              - name
                              - value
                              type: object
                            type: array
                          name:
                            type: string
                          type:
                            description: ZoneType is a kind of zone. Any string is
                              allowed.
                            type: string
                        required:
                        - name
                        - type
                        type: object
                      type: array
                    type:
                      description: ZoneType is a kind of zone. Any string is allowed.
                      type: string
                  required:
                  - name
                  - type
                  type: object
                type: array
            required:
            - topologyPolicy
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
# Source: numascout/templates/crds.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/component: crd
    app.kubernetes.io/name: numascout
  name: noderesourcetopologies.topology.node.k8s.io
spec:
  group: topology.node.k8s.io
  names:
    kind: NodeResourceTopology
    listKind: NodeResourceTopologyList
    plural: noderesourcetopologies
    shortNames:
    - node-res-topo
    singular: noderesourcetopology
  scope: Cluster
  versions:
  - name: v1alpha2
    schema:
      openAPIV3Schema:
        description: NodeResourceTopology describes node resources and their topology.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          attributes:
            description: AttributeList contains an array of AttributeInfo objects.
            items:
              description: AttributeInfo contains one attribute of a Zone.
              properties:
                name:
                  type: string
                value:
                  type: string
              required:
              - name
              - value
              type: object
            type: array
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          topologyPolicies:
            description: 'DEPRECATED (to be removed in v1beta1): use top level attributes
              if needed'
            items:
              type: string
            type: array
          zones:
            description: ZoneList contains an array of Zone objects.
            items:
              description: Zone represents a resource topology zone, e.g. socket,
                node, die or core.
              properties:
                attributes:
                  description: AttributeList contains an array of AttributeInfo objects.
                  items:
                    description: AttributeInfo contains one attribute of a Zone.
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                    required:
                    - name
                    - value
                    type: object
                  type: array
                costs:
                  description: CostList contains an array of CostInfo objects.
                  items:
                    description: CostInfo describes the cost (or distance) between
                      two Zones.
                    properties:
                      name:
                        type: string
                      value:
                        format: int64
                        type: integer
                    required:
                    - name
                    - value
                    type: object
                  type: array
                name:
                  type: string
                parent:
                  type: string
                resources:
                  description: ResourceInfoList contains an array of ResourceInfo
                    objects.
                  items:
                    description: ResourceInfo contains information about one resource
                      type.
                    properties:
                      allocatable:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Allocatable quantity of the resource, corresponding to allocatable in
                          node status, i.e. total amount of this resource available to be used by
                          pods.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      available:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Available is the amount of this resource currently available for new (to
                          be scheduled) pods, i.e. Allocatable minus the resources reserved by
                          currently running pods.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      capacity:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Capacity of the resource, corresponding to capacity in node status, i.e.
                          total amount of this resource that the node has.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      name:
                        description: Name of the resource.
                        type: string
                    required:
                    - allocatable
                    - available
                    - capacity
                    - name
                    type: object
                  type: array
                type:
                  type: string
              required:
              - name
              - type
              type: object
            type: array
        required:
        - zones
        type: object
    served: true
    storage: true

---
# Source: numascout/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: numascout
  labels:
    app.kubernetes.io/name: numascout
    app.kubernetes.io/instance: "numascout"
    app.kubernetes.io/component: agent
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes/configz]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [node.katalyst.kubewharf.io]
    resources: [customnoderesources]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [node.katalyst.kubewharf.io]
    resources: [customnoderesources/status]
    verbs: [patch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch, create, patch, delete]
---
# Source: numascout/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: numascout
  labels:
    app.kubernetes.io/name: numascout
    app.kubernetes.io/instance: "numascout"
    app.kubernetes.io/component: agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: numascout
subjects:
  - kind: ServiceAccount
    name: numascout
    namespace: kube-system

---
# Source: numascout/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: numascout
  namespace: kube-system
  labels:
    app.kubernetes.io/name: numascout
    app.kubernetes.io/instance: "numascout"
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: numascout
      app.kubernetes.io/instance: "numascout"
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/instance: numascout
        app.kubernetes.io/name: numascout
    spec:
      serviceAccountName: numascout
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      securityContext:
        # The kubelet's socket and checkpoints are root's alone.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # Only the mirror sees the kubelet's root. It has no token and listens on nothing.
        - name: mirror
          restartPolicy: Always
          image: localhost/numascout:v0.2.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - mirror
            - "--kubelet-root=/var/lib/kubelet"
            - "--device-plugin-dir=/var/lib/kubelet/device-plugins"
            - --to=/mirror
          # Holds the agent back until the checkpoints are there.
          startupProbe:
            exec: {command: [numascout, mirror, --to=/mirror, --check]}
            periodSeconds: 2
            timeoutSeconds: 30
            failureThreshold: 60
          # Restarts a mirror that has stalled or cannot write.
          livenessProbe:
            exec: {command: [numascout, mirror, --to=/mirror, --check]}
            periodSeconds: 30
            timeoutSeconds: 30
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 5m
              memory: 24Mi
          volumeMounts:
            # At the host's own path, where the kubelet's absolute links lead. Without propagation,
            # the mount would keep other pods' volumes busy.
            - {name: kubelet, mountPath: "/var/lib/kubelet", readOnly: true, mountPropagation: HostToContainer}
            - {name: mask, mountPath: "/var/lib/kubelet/pods", readOnly: true}
            - {name: mask, mountPath: "/var/lib/kubelet/plugins", readOnly: true}
            - {name: pods-api-mask, mountPath: "/var/lib/kubelet/pods-api", readOnly: true}
            - {name: mirror, mountPath: /mirror}
      containers:
        - name: agent
          image: localhost/numascout:v0.2.0
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - run
            - --config=/etc/numascout/config.yaml
            - --metrics-address=:9464
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # The objects name this pod, so that a reader can check that their agent still runs.
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            # Captures are unpacked here, since the root file system is read-only.
            - {name: TMPDIR, value: /run/numascout}
            # Not flags, so that `kubectl exec ... numascout show` finds them too.
            - {name: NUMASCOUT_CONFIG, value: /etc/numascout/config.yaml}
            - {name: NUMASCOUT_KUBELET_ROOT, value: /mirror}
            - {name: NUMASCOUT_POD_RESOURCES_SOCKET, value: /pod-resources/kubelet.sock}
          ports:
            - {name: metrics, containerPort: 9464}
          # A probe that came before the agent's first reading would leave a Warning Event at each start.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 20
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            initialDelaySeconds: 5
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 48Mi
          volumeMounts:
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: config, mountPath: /etc/numascout, readOnly: true}
            - {name: run, mountPath: /run/numascout}
            - {name: mirror, mountPath: /mirror, readOnly: true}
            - {name: pod-resources, mountPath: /pod-resources, readOnly: true}
            # The container's own /sys has all of the hardware but the host's interface names.
            - {name: devices, mountPath: /sys/devices, readOnly: true}
            - {name: cgroup, mountPath: /sys/fs/cgroup, readOnly: true}
            # Only cgroup v2 has this file. Under v1 the mount above would leave each controller writable,
            # so the pod must not start there. The volume's name appears in the FailedMount Event.
            - {name: on-cgroup-v1-set-cgroup-mount, mountPath: /sys/fs/cgroup/cgroup.controllers, readOnly: true}
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3600}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
        - {name: config, configMap: {name: numascout}}
        - {name: run, emptyDir: {medium: Memory, sizeLimit: 32Mi}}
        - {name: mirror, emptyDir: {medium: Memory, sizeLimit: 32Mi}}
        - {name: mask, emptyDir: {}}
        # From Kubernetes 1.37 a socket in pods-api serves whole pod specs. A mask needs a directory to cover,
        # and older kubelets make none. Creating the mask inside that directory creates both.
        - name: pods-api-mask
          hostPath: {path: "/var/lib/kubelet/pods-api/numascout-mask", type: DirectoryOrCreate}
        - {name: kubelet, hostPath: {path: "/var/lib/kubelet", type: Directory}}
        - {name: pod-resources, hostPath: {path: "/var/lib/kubelet/pod-resources", type: Directory}}
        - {name: devices, hostPath: {path: /sys/devices, type: Directory}}
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: on-cgroup-v1-set-cgroup-mount, hostPath: {path: /sys/fs/cgroup/cgroup.controllers, type: File}}

---
# Source: numascout/templates/admissionpolicy.yaml
# RBAC cannot say "its own node". A pod's token names the node that the pod runs on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: numascout
  labels:
    app.kubernetes.io/name: numascout
    app.kubernetes.io/instance: "numascout"
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [node.katalyst.kubewharf.io]
        apiVersions: ["*"]
        resources: [customnoderesources, customnoderesources/status]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        resources: [noderesourcetopologies]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [events]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: is-agent
      expression: request.userInfo.username == "system:serviceaccount:kube-system:numascout"
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][?0].orValue("")
    - name: versions
      expression: "[object, oldObject].filter(o, o != null)"
  validations:
    - expression: variables.node != ""
      reason: Forbidden
      message: this token names no node; numascout needs a token that is bound to its pod
    - expression: request.resource.resource == "events" || variables.versions.all(o, o.metadata.name == variables.node)
      reason: Forbidden
      message: an agent may write only its own node's objects
    - expression: >-
        request.resource.resource != "events" || variables.versions.all(e,
        e.?source.?component.orValue("") == "numascout" && e.?source.?host.orValue("") == variables.node &&
        (e.involvedObject.kind == "Pod" || e.involvedObject.kind == "Node" && e.involvedObject.name == variables.node))
      reason: Forbidden
      message: an agent may write only its own Events, about a pod or its own node
---
# Source: numascout/templates/admissionpolicy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: numascout
  labels:
    app.kubernetes.io/name: numascout
    app.kubernetes.io/instance: "numascout"
    app.kubernetes.io/component: agent
spec:
  policyName: numascout
  validationActions: [Deny]
