{{- if and (include "numascout.schedulerEnabled" .) .Values.scheduler.namespaceOptIn.enabled }}
{{- if semverCompare "<1.36.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "scheduler.namespaceOptIn needs Kubernetes 1.36 or later: set schedulerName in each pod instead" }}
{{- end }}
{{- $name := include "numascout.schedulerName" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "numascout.schedulerLabels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector:
      matchLabels: {numascout.dev/scheduler: "true"}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  matchConditions:
    # The API server has filled in this default before admission.
    - name: names-no-other-scheduler
      expression: object.spec.schedulerName == "default-scheduler"
    - name: is-not-bound-already
      expression: object.spec.?nodeName.orValue("") == ""
    # A node's network and device plugins must start before the node can have a trusted object.
    - name: is-not-of-a-daemonset
      expression: '!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "DaemonSet")'
    # The scheduler cannot schedule its own first pod, and the uninstall hook runs after it is gone.
    - name: is-not-ours
      expression: >-
        !(object.metadata.?labels[?"app.kubernetes.io/name"].orValue("") in
        ["numascout", "numascout-scheduler", "numascout-hook"])
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: '[JSONPatch{op: "replace", path: "/spec/schedulerName", value: "numascout"}]'
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "numascout.schedulerLabels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
{{- end }}
