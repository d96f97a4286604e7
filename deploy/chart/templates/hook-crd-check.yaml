{{- /*
Argo CD tells Helm which kinds the cluster serves, but does not let it look up whose a CRD is. Leaving a served CRD
out is not safe either: Argo CD would prune one that an earlier release made without the annotation against that.
So crds.yaml renders it, and this hook stops the sync before another producer's CRD is replaced, which would
drop the fields of its objects that our schema lacks.
*/ -}}
{{- $unchecked := dict }}
{{- range $value, $file := dict "customNodeResource" "files/cnr.yaml" "nodeResourceTopology" "files/nrt.yaml" }}
{{- $crd := $.Files.Get $file | fromYaml }}
{{- $served := false }}
{{- range $.Capabilities.APIVersions }}
{{- $served = or $served (hasPrefix (print $crd.spec.group "/") .) }}
{{- end }}
{{- if and (get $.Values.crds $value) $served (not (lookup $crd.apiVersion $crd.kind "" $crd.metadata.name)) }}
{{- $_ := set $unchecked $crd.metadata.name (print "crds." $value) }}
{{- end }}
{{- end }}
{{- if $unchecked }}
{{- $name := print (include "numascout.name" . | trunc 53 | trimSuffix "-") "-crd-check" }}
{{- $events := "pre-install,pre-upgrade" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  {{- include "numascout.hookMetadata" (list . $events 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  {{- include "numascout.hookMetadata" (list . $events 0) | nindent 2 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: {{ keys $unchecked | sortAlpha | toJson }}
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  {{- include "numascout.hookMetadata" (list . $events 1) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  {{- include "numascout.hookJobMetadata" (list . $events 2) | nindent 2 }}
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
        - name: check
          args:
            - check-crds
            {{- range $crd, $value := $unchecked }}
            - --crd={{ $crd }}={{ $value }}
            {{- end }}
          {{- include "numascout.hookContainer" . | nindent 10 }}
{{- end }}
