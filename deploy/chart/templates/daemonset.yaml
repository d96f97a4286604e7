{{- $root := .Values.kubeletRoot }}
{{- $devicesApart := not (hasPrefix (print $root "/") .Values.devicePluginDir) }}
{{- $config := .Values.kubeletConfig | default "" }}
{{- $configApart := and (hasPrefix "/" $config) (not (hasPrefix (print $root "/") $config)) }}
{{- $dropIns := .Values.kubeletConfigDir | default "" }}
{{- $dropInsApart := and (hasPrefix "/" $dropIns) (not (hasPrefix (print $root "/") $dropIns)) }}
{{- if and $configApart (not $dropIns) }}
{{- /* What lies beside a file that is mounted alone cannot be seen. Naming it makes the mirror say so. */}}
{{- $dropIns = print $config ".d" }}
{{- end }}
{{- $cgroupMount := include "numascout.cgroupMount" . }}
{{- $v1Controllers := list "cpuset" "cpuacct" "memory" "hugetlb" }}
{{- $pluginDir := dig "plugins" "directory" "" (.Values.config | default dict) -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "numascout.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "numascout.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "numascout.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels: {{- merge (include "numascout.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "numascout.name" . }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- range $key, $value := merge (pick .Values "priorityClassName" "tolerations") (include "numascout.placement" . | fromJson) }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if .Values.image.pullSecrets }}
      {{- include "numascout.pullSecrets" . | nindent 6 }}
      {{- end }}
      securityContext:
        # The kubelet's socket and checkpoints are root's alone.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        {{- with .Values.seLinuxOptions }}
        seLinuxOptions: {{- toYaml . | nindent 10 }}
        {{- end }}
      initContainers:
        # Only the mirror sees the kubelet's root. It has no token and listens on nothing.
        - name: mirror
          restartPolicy: Always
          image: {{ include "numascout.image" (list . .Values.image) }}
          {{- include "numascout.container" . | nindent 10 }}
            {{- with include "numascout.seLinuxOptions" (list . "mirror") }}
            {{ . }}
            {{- end }}
          args:
            - mirror
            - {{ print "--kubelet-root=" $root | quote }}
            - {{ print "--device-plugin-dir=" .Values.devicePluginDir | quote }}
            {{- with .Values.kubeletConfig }}
            - {{ print "--kubelet-config=" . | quote }}
            {{- end }}
            {{- with $dropIns }}
            - {{ print "--kubelet-config-dir=" . | quote }}
            {{- end }}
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
          resources: {{- toYaml .Values.resources.mirror | nindent 12 }}
          volumeMounts:
            # At the host's own path, where the kubelet's absolute links lead. Without propagation,
            # the mount would keep other pods' volumes busy.
            - {name: kubelet, mountPath: {{ quote $root }}, readOnly: true, mountPropagation: HostToContainer}
            - {name: mask, mountPath: {{ print $root "/pods" | quote }}, readOnly: true}
            - {name: mask, mountPath: {{ print $root "/plugins" | quote }}, readOnly: true}
            - {name: pods-api-mask, mountPath: {{ print $root "/pods-api" | quote }}, readOnly: true}
            {{- if $devicesApart }}
            - {name: device-plugins, mountPath: {{ quote .Values.devicePluginDir }}, readOnly: true}
            {{- end }}
            {{- if $configApart }}
            - {name: kubelet-config, mountPath: {{ quote .Values.kubeletConfig }}, readOnly: true}
            {{- end }}
            {{- if $dropInsApart }}
            - {name: kubelet-config-dir, mountPath: {{ quote $dropIns }}, readOnly: true}
            {{- end }}
            - {name: mirror, mountPath: /mirror}
      containers:
        - name: agent
          image: {{ include "numascout.image" (list . .Values.image) }}
          {{- include "numascout.container" . | nindent 10 }}
            {{- with include "numascout.seLinuxOptions" (list . "agent") }}
            {{ . }}
            {{- end }}
          args:
            - run
            - --config=/etc/numascout/config.yaml
            {{- if include "numascout.impersonatesNode" . }}
            - --impersonate-node
            {{- end }}
            {{- if not (include "numascout.watchesPods" .) }}
            - --no-pod-watch
            {{- end }}
            - --metrics-address=:{{ .Values.metrics.port }}
            {{- if .Values.takeOver }}
            - --take-over
            {{- end }}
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
            {{- if include "numascout.impersonatesNode" . }}
            - {name: NUMASCOUT_IMPERSONATE_NODE, value: "true"}
            {{- end }}
            {{- if not (include "numascout.watchesPods" .) }}
            - {name: NUMASCOUT_NO_POD_WATCH, value: "true"}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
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
          resources: {{- toYaml .Values.resources.agent | nindent 12 }}
          volumeMounts:
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: config, mountPath: /etc/numascout, readOnly: true}
            - {name: run, mountPath: /run/numascout}
            - {name: mirror, mountPath: /mirror, readOnly: true}
            - {name: pod-resources, mountPath: /pod-resources, readOnly: true}
            # The container's own /sys has all of the hardware but the host's interface names.
            - {name: devices, mountPath: /sys/devices, readOnly: true}
            {{- if eq $cgroupMount "recursive" }}
            - {name: cgroup, mountPath: /sys/fs/cgroup, readOnly: true, recursiveReadOnly: Enabled}
            {{- else if eq $cgroupMount "v2" }}
            - {name: cgroup, mountPath: /sys/fs/cgroup, readOnly: true}
            # Only cgroup v2 has this file. Under v1 the mount above would leave each controller writable,
            # so the pod must not start there. The volume's name appears in the FailedMount Event.
            - {name: on-cgroup-v1-set-cgroup-mount, mountPath: /sys/fs/cgroup/cgroup.controllers, readOnly: true}
            {{- else }}
            {{- range $v1Controllers }}
            - {name: cgroup-v1-{{ . }}, mountPath: /sys/fs/cgroup/{{ . }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- if .Values.resctrl }}
            - {name: resctrl, mountPath: /sys/fs/resctrl, readOnly: true}
            {{- end }}
            {{- with $pluginDir }}
            - {name: plugins, mountPath: {{ quote . }}, readOnly: true}
            {{- end }}
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3600}
              - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
        - {name: config, configMap: {name: {{ include "numascout.name" . }}}}
        - {name: run, emptyDir: {medium: Memory, sizeLimit: 32Mi}}
        - {name: mirror, emptyDir: {medium: Memory, sizeLimit: 32Mi}}
        - {name: mask, emptyDir: {}}
        # From Kubernetes 1.37 a socket in pods-api serves whole pod specs. A mask needs a directory to cover,
        # and older kubelets make none. Creating the mask inside that directory creates both.
        - name: pods-api-mask
          hostPath: {path: {{ print $root "/pods-api/numascout-mask" | quote }}, type: DirectoryOrCreate}
        - {name: kubelet, hostPath: {path: {{ quote $root }}, type: Directory}}
        - {name: pod-resources, hostPath: {path: {{ print $root "/pod-resources" | quote }}, type: Directory}}
        - {name: devices, hostPath: {path: /sys/devices, type: Directory}}
        {{- if eq $cgroupMount "v1" }}
        {{- range $v1Controllers }}
        - {name: cgroup-v1-{{ . }}, hostPath: {path: /sys/fs/cgroup/{{ . }}, type: Directory}}
        {{- end }}
        {{- else }}
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        {{- end }}
        {{- if eq $cgroupMount "v2" }}
        - {name: on-cgroup-v1-set-cgroup-mount, hostPath: {path: /sys/fs/cgroup/cgroup.controllers, type: File}}
        {{- end }}
        {{- if $devicesApart }}
        - {name: device-plugins, hostPath: {path: {{ quote .Values.devicePluginDir }}, type: Directory}}
        {{- end }}
        {{- if $configApart }}
        - {name: kubelet-config, hostPath: {path: {{ quote .Values.kubeletConfig }}, type: File}}
        {{- end }}
        {{- if $dropInsApart }}
        - {name: kubelet-config-dir, hostPath: {path: {{ quote $dropIns }}, type: Directory}}
        {{- end }}
        {{- if .Values.resctrl }}
        - {name: resctrl, hostPath: {path: /sys/fs/resctrl, type: Directory}}
        {{- end }}
        {{- with $pluginDir }}
        - {name: plugins, hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}}
        {{- end }}
