apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "numascout.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "numascout.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "numascout.configFile" . | nindent 4 }}
