package kinds

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/numascout/numascout/internal/words"
)

// An unknown field is either a slip or a field of a later Kubernetes. An API server refuses a slip or drops it, so a
// pod that runs is the one that was judged. It obeys a later field, which may then bear on scheduling.

// noteUnknownPodFields accounts for the unknown fields within a template.
func (r *reading) noteUnknownPodFields(t *template) {
	templatePath := strings.TrimSuffix(t.path, "spec")
	r.unknownFields = slices.DeleteFunc(r.unknownFields, func(path string) bool {
		inner, isInSpec := strings.CutPrefix(path, t.path+".")
		if isInSpec || templatePath != "" && strings.HasPrefix(path, templatePath) {
			t.HasUnknownField = true
		}
		if !isInSpec || !mayBearOnScheduling(inner) {
			return false
		}
		remark := fmt.Sprintf("has the unknown field %.200q, by which a later Kubernetes may size or place its pods", path)
		t.note(mayMakeRoom(r.unchecked(remark)))
		return true
	})
}

func (r *reading) warnOfIgnoredFields() {
	for _, path := range r.unknownFields {
		r.warn("%s: unknown field %.200q is ignored", r.name(), path)
	}
}

// mayBearOnScheduling takes the path of an unknown field from the pod's spec.
func mayBearOnScheduling(path string) bool {
	parent := reflect.TypeFor[corev1.PodSpec]()
	for step := range strings.SplitSeq(path, ".") {
		key, _, _ := strings.Cut(step, "[")
		child, isKnown := fieldsOf(parent)[key]
		if !isKnown {
			return !isSlip(key, parent)
		}
		if concernsOnlyTheProcess(key) {
			return false
		}
		parent = child
	}
	return true
}

// concernsOnlyTheProcess is true for the parts of a pod that neither a scheduler nor a resource manager reads.
func concernsOnlyTheProcess(key string) bool {
	return slices.Contains([]string{
		"env", "envFrom", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe", "securityContext",
		"volumeMounts", "dnsConfig", "hostAliases", "imagePullSecrets", "configMap", "secret", "projected", "downwardAPI",
	}, key)
}

// isSlip is true for a misspelt field of the parent, and for a field of a pod or a container at the wrong depth.
func isSlip(key string, parent reflect.Type) bool {
	for known := range fieldsOf(parent) {
		if words.IsMisspelling(strings.ToLower(key), strings.ToLower(known)) {
			return true
		}
	}
	_, isOfPod := fieldsOf(reflect.TypeFor[corev1.PodSpec]())[key]
	_, isOfContainer := fieldsOf(reflect.TypeFor[corev1.Container]())[key]
	return isOfPod || isOfContainer
}

// fieldsOf returns the types of a struct's fields by their JSON names. It looks through pointers and lists.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Type
		}
	}
	return fields
}
