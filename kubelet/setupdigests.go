package kubelet

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
)

// UnmodelledField is a field whose value can keep a kubelet from starting in a way that no rule here foresees, mostly
// because it names a file, a socket, a port or a cgroup of the host. The value that a kubelet runs with is known to work.
type UnmodelledField struct {
	Field Field
	// NeedsDrain is set if a kubelet that starts with another value no longer finds the running pods.
	NeedsDrain bool
	// usual is the JSON of the default, and of any other value that works wherever the default does.
	usual []string
}

// UnmodelledFields has its defaults from apis/config/v1beta1/defaults.go.
func UnmodelledFields() []UnmodelledField {
	return []UnmodelledField{
		{Field: Field{"address"}, usual: []string{`"0.0.0.0"`}},
		{Field: Field{"authentication", "x509", "clientCAFile"}},
		{Field: Field{"authorization", "mode"}, usual: []string{`"Webhook"`, `"AlwaysAllow"`}},
		{Field: Field{"cgroupDriver"}, usual: []string{`"cgroupfs"`}, NeedsDrain: true},
		{Field: Field{"cgroupRoot"}, usual: []string{`"/"`}, NeedsDrain: true},
		{Field: Field{"cgroupsPerQOS"}, usual: []string{"true"}, NeedsDrain: true},
		{Field: Field{"configMapAndSecretChangeDetectionStrategy"}, usual: []string{`"Watch"`, `"Cache"`, `"Get"`}},
		{Field: Field{"containerLogMaxSize"}, usual: []string{`"10Mi"`}},
		{Field: Field{"containerRuntimeEndpoint"}, usual: []string{`"unix:///run/containerd/containerd.sock"`}, NeedsDrain: true},
		{Field: Field{enforcementKey}, usual: []string{`["pods"]`, `["none"]`}},
		{Field: Field{"imageServiceEndpoint"}},
		{Field: Field{"kubeReservedCgroup"}},
		{Field: Field{"localStorageCapacityIsolation"}, usual: []string{"true"}},
		{Field: Field{"podLogsDir"}, usual: []string{`"/var/log/pods"`}},
		{Field: Field{"port"}, usual: []string{"10250"}},
		{Field: Field{"protectKernelDefaults"}, usual: []string{"false"}},
		{Field: Field{"readOnlyPort"}},
		{Field: Field{"staticPodPath"}},
		{Field: Field{"systemReservedCgroup"}},
		{Field: Field{"tlsCertFile"}},
		{Field: Field{"tlsCipherSuites"}},
		{Field: Field{"tlsCurvePreferences"}},
		{Field: Field{"tlsPrivateKeyFile"}},
		{Field: Field{"volumePluginDir"}, usual: []string{`"/usr/libexec/kubernetes/kubelet-plugins/volume/exec/"`}},
	}
}

// Digests stands for the values of the UnmodelledFields, by their names. It shows whether a file changes one of them,
// and keeps the host's paths and addresses out of what is published. A usual value has the empty digest.
type Digests map[string]string

// DigestsOf returns an entry for each of those fields that a JSON document sets or removes.
func DigestsOf(document []byte) Digests {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(document, &members) // The callers have decoded it already.
	digests := Digests{}
	for _, unmodelled := range UnmodelledFields() {
		if value := unmodelled.Field[1:].ValueIn(members[unmodelled.Field[0]]); value != nil {
			digests[unmodelled.Field.String()] = unmodelled.digestOf(value)
		}
	}
	return digests
}

func (u UnmodelledField) digestOf(value json.RawMessage) string {
	// Decoding and encoding gives each value one spelling.
	var decoded any
	_ = json.Unmarshal(value, &decoded)
	text := compactJSON(decoded)
	if slices.Contains([]string{nullJSON, `""`, "0", "[]"}, text) || slices.Contains(u.usual, text) {
		return ""
	}
	const digestBytes = 6
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:digestBytes])
}

// With lays the digests of a later file over these. It leaves out the empty ones.
func (d Digests) With(later Digests) Digests {
	merged := Digests{}
	maps.Copy(merged, d)
	maps.Copy(merged, later)
	maps.DeleteFunc(merged, func(_, digest string) bool { return digest == "" })
	if len(merged) == 0 {
		return nil
	}
	return merged
}
