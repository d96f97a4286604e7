# Generated from deploy/chart by `make generate`. docs/tasks/install.md says how to set the image.
# For Kubernetes 1.31 on. The agent may list every pod, so from 1.36 use numascout-1.36.yaml.
# The CRDs are in crds.yaml, so that applying or deleting this file never touches another producer's.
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
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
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
          image: localhost/numascout:v0.3.0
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
          image: localhost/numascout:v0.3.0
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
          # The node takes no pinned pod until this has passed, which is one period after the start at the earliest.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            initialDelaySeconds: 5
            periodSeconds: 5
            failureThreshold: 6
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
