package command

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/numascout/numascout/internal/documents"
	"github.com/numascout/numascout/kubelet"
	"github.com/numascout/numascout/kubelet/configchange"
)

// maxConfigBytes is many times the size of any real KubeletConfiguration.
const maxConfigBytes = 1 << 20

// readConfig reads the one KubeletConfiguration of a file, which may be in a ConfigMap. It passes over other documents,
// such as kubeadm's. whole is as for configchange.Parse.
func (a *app) readConfig(path string, whole *bool) (configchange.Change, error) {
	in, file, err := a.open(path)
	if err != nil {
		return configchange.Change{}, err
	}
	defer file.Close()
	var search configSearch
	if err := search.addFile(in); err != nil {
		return configchange.Change{}, err
	}
	change, err := search.parse(whole)
	if err != nil {
		return change, fmt.Errorf("reading %s: %w", in.Name, err)
	}
	return change, nil
}

// configSearch collects the configurations of a file.
type configSearch struct {
	found []json.RawMessage
	// otherKind is that of the last document that was passed over.
	otherKind string
}

const configMapKind = "ConfigMap"

func (s *configSearch) addFile(in documents.Input) error {
	all, err := documents.Reader{Limit: maxConfigBytes}.All(in)
	if err != nil {
		return err
	}
	for _, document := range all {
		switch kind := kindOfDocument(document); {
		case kind == "" || isKubeletConfiguration(kind):
			s.found = append(s.found, document)
		case kind == configMapKind:
			s.otherKind = kind
			if err := s.addConfigMap(in.Name, document); err != nil {
				return err
			}
		default:
			s.otherKind = kind
		}
	}
	return nil
}

// addConfigMap takes only what names its kind, since a ConfigMap can hold any other file too.
func (s *configSearch) addConfigMap(fileName string, document json.RawMessage) error {
	var configMap struct {
		Data map[string]string `json:"data"`
	}
	if err := json.Unmarshal(document, &configMap); err != nil {
		return fmt.Errorf("reading %s: the values in a ConfigMap's data must be strings: put | after the key", fileName)
	}
	for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
		text := configMap.Data[key]
		if !strings.Contains(text, configchange.Kind) {
			continue
		}
		in := documents.Input{Name: fmt.Sprintf("the key %.60q of %s", key, fileName), Reader: strings.NewReader(text)}
		all, err := documents.Reader{Limit: maxConfigBytes}.All(in)
		if err != nil {
			return err
		}
		for _, inner := range all {
			if isKubeletConfiguration(kindOfDocument(inner)) {
				s.found = append(s.found, inner)
			}
		}
	}
	return nil
}

func kindOfDocument(document json.RawMessage) string {
	var envelope documents.Envelope
	_ = json.Unmarshal(document, &envelope) // Parse says what is wrong with such a document.
	return envelope.Kind
}

// isKubeletConfiguration takes a misspelt kind too, for which Parse has a fix.
func isKubeletConfiguration(kind string) bool {
	_, found := kubelet.Intended(kind, []string{configchange.Kind})
	return found
}

func (s *configSearch) parse(whole *bool) (configchange.Change, error) {
	switch {
	case len(s.found) == 1:
		return configchange.Parse(s.found[0], whole)
	case len(s.found) > 1:
		return configchange.Change{}, fmt.Errorf("it has %d configurations: give one", len(s.found))
	case s.otherKind == configMapKind:
		return configchange.Change{}, fmt.Errorf("no value of the ConfigMap has kind: %s", configchange.Kind)
	default:
		const format = "its kind is %.60q, not %s: put the kubelet's fields in a file of their own, and give a workload with -f"
		return configchange.Change{}, fmt.Errorf(format, s.otherKind, configchange.Kind)
	}
}
