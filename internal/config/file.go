package config

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
)

// What the file says it is.
const (
	APIVersion = "numascout.dev/v1alpha1"
	Kind       = "AgentConfiguration"
)

// The limits of a file.
const (
	MaxFileBytes = 256 << 10
	MaxOverrides = 256
)

// File is a valid AgentConfiguration.
type File struct {
	base      Settings
	overrides []override
}

type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// document is the file as it is written.
type document struct {
	header
	Settings
	// Overrides give some nodes other settings. One at most applies to a node.
	Overrides []overrideEntry `json:"overrides"`
}

// Load reads and validates a file.
func Load(path string) (*File, error) {
	data, err := readHead(path)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w; name an %s file", err, Kind)
	}
	file, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("configuration %s: %w", path, err)
	}
	return file, nil
}

// readHead reads just enough to tell that a file is too large.
func readHead(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
}

// Parse validates a file's content, every override included.
func Parse(data []byte) (*File, error) {
	if len(data) > MaxFileBytes {
		return nil, fmt.Errorf("the file is larger than %d KiB: select nodes by label, not by name", MaxFileBytes>>10)
	}
	text, err := toJSON(data)
	if err != nil {
		return nil, err
	}
	// This comes first so that a file of another kind is not blamed for its keys.
	var head header
	if json.Unmarshal(text, &head) != nil || head != (header{APIVersion, Kind}) {
		return nil, fmt.Errorf(
			"the file has apiVersion %.60q and kind %.60q: start it with `apiVersion: %s` and `kind: %s`",
			head.APIVersion,
			head.Kind,
			APIVersion,
			Kind,
		)
	}
	written := document{Settings: Defaults()}
	if err := decodeOver(&written, text); err != nil {
		return nil, err
	}
	file := &File{base: written.normalized()}
	if err := file.base.validate(); err != nil {
		return nil, err
	}
	if len(written.Overrides) > MaxOverrides {
		return nil, fmt.Errorf("the file has %d overrides: keep to %d", len(written.Overrides), MaxOverrides)
	}
	for i, entry := range written.Overrides {
		parsed, err := entry.parse(file.base)
		if err != nil {
			return nil, fmt.Errorf("overrides[%d] %.63q: %w", i, entry.Name, err)
		}
		if slices.ContainsFunc(file.overrides, func(o override) bool { return o.name == parsed.name }) {
			return nil, fmt.Errorf("two overrides are called %q: rename one", parsed.name)
		}
		file.overrides = append(file.overrides, parsed)
	}
	return file, nil
}
