{{/* Prints "true" if the scheduler is to be installed. */}}
{{- define "numascout.schedulerEnabled" -}}
{{- if dig "enabled" false (.Values.scheduler | default dict) }}
{{- if not (hasKey .Values.scheduler "replicas") }}
{{- fail "the scheduler's default values are missing: upgrade with --reset-then-reuse-values, not --reuse-values" }}
{{- end -}}
true
{{- end }}
{{- end }}

{{- define "numascout.schedulerName" -}}
{{ include "numascout.name" . }}-scheduler
{{- end }}

{{- define "numascout.schedulerSelector" -}}
app.kubernetes.io/name: numascout-scheduler
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "numascout.schedulerLabels" -}}
{{ include "numascout.schedulerSelector" . }}
app.kubernetes.io/component: scheduler
{{- end }}
