{{- if .Values.admissionPolicy }}
# RBAC cannot say "its own node". A pod's token names the node that the pod runs on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "numascout.name" . }}
  labels: {{- include "numascout.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [node.katalyst.kubewharf.io]
        apiVersions: ["*"]
        resources: [customnoderesources, customnoderesources/status]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        resources: [noderesourcetopologies]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [events]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: is-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "numascout.name" . }}"
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][?0].orValue("")
    - name: versions
      expression: "[object, oldObject].filter(o, o != null)"
  validations:
    - expression: variables.node != ""
      reason: Forbidden
      message: this token names no node; numascout needs a token that is bound to its pod
    - expression: request.resource.resource == "events" || variables.versions.all(o, o.metadata.name == variables.node)
      reason: Forbidden
      message: an agent may write only its own node's objects
    - expression: >-
        request.resource.resource != "events" || variables.versions.all(e,
        e.?source.?component.orValue("") == "numascout" && e.?source.?host.orValue("") == variables.node &&
        (e.involvedObject.kind == "Pod" || e.involvedObject.kind == "Node" && e.involvedObject.name == variables.node))
      reason: Forbidden
      message: an agent may write only its own Events, about a pod or its own node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "numascout.name" . }}
  labels: {{- include "numascout.labels" . | nindent 4 }}
spec:
  policyName: {{ include "numascout.name" . }}
  validationActions: [Deny]
{{- end }}
