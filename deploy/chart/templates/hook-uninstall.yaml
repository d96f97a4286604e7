{{- /*
This hook runs after Helm has deleted the agents and their role, so no agent can publish again. The Job
removes nothing while that role is bound, which makes it harmless to a tool that applies hooks as plain
objects. Its own role exists only while it runs.
*/ -}}
{{- $agent := include "numascout.name" . }}
{{- $name := print ($agent | trunc 53 | trimSuffix "-") "-uninstall" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  {{- include "numascout.hookMetadata" (list . "post-delete" 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  {{- include "numascout.hookMetadata" (list . "post-delete" 0) | nindent 2 }}
rules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [{{ $agent }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [node.katalyst.kubewharf.io]
    resources: [customnoderesources]
    verbs: [list, get, update, delete]
  - apiGroups: [node.katalyst.kubewharf.io]
    resources: [customnoderesources/status]
    verbs: [update]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, get, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  {{- include "numascout.hookMetadata" (list . "post-delete" 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  {{- include "numascout.hookJobMetadata" (list . "post-delete" 2) | nindent 2 }}
spec:
  backoffLimit: 2
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{- include "numascout.hookLabels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "numascout.hookPod" . | nindent 6 }}
      containers:
        - name: uninstall
          args:
            - uninstall
            - --namespace={{ .Release.Namespace }}
            - --name={{ $agent }}
            - {{ include "numascout.placement" . | print "--placement=" | quote }}
          {{- include "numascout.hookContainer" . | nindent 10 }}
