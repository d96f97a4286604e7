{{- define "numascout.hookLabels" -}}
app.kubernetes.io/name: numascout-hook
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: hook
{{- end }}

{{/* The labels and annotations of a hook's object. Takes a list of the chart's context, the events and a weight. */}}
{{- define "numascout.hookMetadata" -}}
labels: {{- include "numascout.hookLabels" (first .) | nindent 2 }}
annotations:
  helm.sh/hook: {{ index . 1 }}
  helm.sh/hook-weight: {{ index . 2 | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  helm.sh/hook-output-log-policy: hook-failed
{{- end }}

{{/*
What the pods of all hooks have in common. They do not take the agent's tolerations, with which a pod
could be sent to a node that is down.
*/}}
{{- define "numascout.hookPod" -}}
{{- $hooks := .Values.hooks | default dict -}}
restartPolicy: Never
nodeSelector: {{ $hooks.nodeSelector | default (dict "kubernetes.io/os" "linux") | toJson }}
tolerations: {{ $hooks.tolerations | default list | toJson }}
{{ include "numascout.restrictedPod" . }}
{{- end }}

{{- define "numascout.hookContainer" -}}
image: {{ include "numascout.image" (list . .Values.image) }}
resources:
  requests: {cpu: 10m, memory: 48Mi}
  limits: {memory: 256Mi}
{{ include "numascout.container" . }}
{{- end }}
