---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
