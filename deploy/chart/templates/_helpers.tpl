{{- define "numascout.name" -}}
{{ contains "numascout" .Release.Name | ternary .Release.Name (print .Release.Name "-numascout") }}
{{- end }}

{{/* `kubectl numa` finds the agents by app.kubernetes.io/name. */}}
{{- define "numascout.selector" -}}
app.kubernetes.io/name: numascout
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "numascout.labels" -}}
{{ include "numascout.selector" . }}
app.kubernetes.io/component: agent
{{- end }}

{{/* What both containers have in common. */}}
{{- define "numascout.container" -}}
{{- with .Values.image -}}
image: {{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
