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
      {{- range $key, $value := pick .Values "priorityClassName" "tolerations" "nodeSelector" "affinity" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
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
          {{- include "numascout.container" . | nindent 10 }}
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
          resources: {{- toYaml .Values.resources.mirror | nindent 12 }}
          volumeMounts:
            # At the host's own path, where the kubelet's absolute links lead. Without propagation,
            # the mount would keep other pods' volumes busy.
            - {name: kubelet, mountPath: {{ quote $root }}, readOnly: true, mountPropagation: HostToContainer}
            - {name: mask, mountPath: {{ print $root "/pods" | quote }}, readOnly: true}
            - {name: mask, mountPath: {{ print $root "/plugins" | quote }}, readOnly: true}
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
          {{- include "numascout.container" . | nindent 10 }}
          args:
            - run
            - --config=/etc/numascout/config.yaml
            - --metrics-address=:{{ .Values.metrics.port }}
            {{- if .Values.takeOver }}
            - --take-over
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            # Not flags, so that `kubectl exec ... numascout show` finds them too.
            - {name: NUMASCOUT_CONFIG, value: /etc/numascout/config.yaml}
            - {name: NUMASCOUT_KUBELET_ROOT, value: /mirror}
            - {name: NUMASCOUT_POD_RESOURCES_SOCKET, value: /pod-resources/kubelet.sock}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 10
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
            # Under cgroup v1 each controller is a mount below this one.
            - {name: cgroup, mountPath: /sys/fs/cgroup, readOnly: true, recursiveReadOnly: IfPossible}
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
        - {name: kubelet, hostPath: {path: {{ quote $root }}, type: Directory}}
        - {name: pod-resources, hostPath: {path: {{ print $root "/pod-resources" | quote }}, type: Directory}}
        - {name: devices, hostPath: {path: /sys/devices, type: Directory}}
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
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
