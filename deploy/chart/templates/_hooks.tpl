{{- define "numascout.hookLabels" -}}
app.kubernetes.io/name: numascout-hook
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: hook
{{- end }}

{{/* What the objects of all hooks have in common. Takes a list of the chart's context, the events and a weight. */}}
{{- define "numascout.commonHookMetadata" -}}
labels: {{- include "numascout.hookLabels" (first .) | nindent 2 }}
annotations:
  helm.sh/hook: {{ index . 1 }}
  helm.sh/hook-weight: {{ index . 2 | quote }}
{{- end }}

{{/*
The metadata of what a hook's Job needs, such as its role. If the Job fails, Helm deletes the object for hook-succeeded,
and Argo CD for hook-failed.
*/}}
{{- define "numascout.hookMetadata" -}}
{{ include "numascout.commonHookMetadata" . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}

{{/* The metadata of a hook's Job, which stays if it fails, for whoever needs its log. */}}
{{- define "numascout.hookJobMetadata" -}}
{{ include "numascout.commonHookMetadata" . }}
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
