apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "numascout.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "numascout.labels" . | nindent 4 }}
data:
  config.yaml: |
    apiVersion: numascout.dev/v1alpha1
    kind: AgentConfiguration
    {{- with .Values.config }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
