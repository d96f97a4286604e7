{{- /*
values.schema.json cannot see all that the agent refuses, such as a label selector that does not parse.
This hook runs the agent's own check before Helm changes anything. An empty configuration needs none.
A rollback needs it too, because Helm keeps a failed upgrade as a revision, and by default goes back to the previous one.
*/ -}}
{{- if .Values.config }}
{{- $name := print (include "numascout.name" . | trunc 50 | trimSuffix "-") "-config-check" }}
{{- $events := "pre-install,pre-upgrade,pre-rollback" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  {{- include "numascout.hookMetadata" (list . $events 0) | nindent 2 }}
data:
  config.yaml: |
    {{- include "numascout.configFile" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  {{- include "numascout.hookJobMetadata" (list . $events 1) | nindent 2 }}
spec:
  backoffLimit: 0
  # A failed Job stays for an hour, for whoever needs its log.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{- include "numascout.hookLabels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "numascout.hookPod" . | nindent 6 }}
      containers:
        - name: check
          args: [config, check, /etc/numascout/config.yaml]
          {{- include "numascout.hookContainer" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/numascout, readOnly: true}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
{{- end }}
