{{- if include "numascout.openShift" . }}
# Allows the agent's pod and nothing more: host paths, uid 0 and an SELinux type for each container.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: {{ include "numascout.name" . }}
  labels: {{- include "numascout.labels" . | nindent 4 }}
users:
  - system:serviceaccount:{{ .Release.Namespace }}:{{ include "numascout.name" . }}
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegeEscalation: false
allowPrivilegedContainer: false
allowedCapabilities: []
defaultAddCapabilities: []
requiredDropCapabilities: [ALL]
readOnlyRootFilesystem: true
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [configMap, emptyDir, hostPath, projected]
{{- end }}
