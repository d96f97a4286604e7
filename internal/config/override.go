package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// overrideEntry is an override as it is written.
type overrideEntry struct {
	// Name is how status and messages refer to the override.
	Name string `json:"name"`
	// NodeNames picks nodes by name, which beats any selector. It needs expires.
	NodeNames []string `json:"nodeNames"`
	// Expires is when an override by name ends, such as 2030-01-31T18:00:00Z.
	Expires string `json:"expires"`
	// NodeLabelSelector picks nodes as kubectl get nodes -l does, such as pool=gpu.
	NodeLabelSelector string `json:"nodeLabelSelector"`
	// Priority decides among selectors that match: the highest wins. The default is 0.
	Priority *int `json:"priority"`
	// Settings are laid over the base. Maps merge by key, and a list replaces the base's.
	Settings json.RawMessage `json:"settings"`
}

// override has either nodeNames and expires, or a selector and a priority.
type override struct {
	name      string
	nodeNames []string
	expires   time.Time
	selector  labels.Selector
	priority  int
	// settings is the base with the override laid over it.
	settings Settings
}

func (e overrideEntry) parse(base Settings) (o override, err error) {
	o.name = e.Name
	switch byName, byLabel := len(e.NodeNames) > 0, strings.TrimSpace(e.NodeLabelSelector) != ""; {
	case e.Name == "" || len(validation.IsValidLabelValue(e.Name)) > 0:
		err = errors.New("give it a name of up to 63 letters, digits, dashes, dots and underscores")
	case byName == byLabel:
		err = errors.New("give it either nodeNames or nodeLabelSelector")
	case byName:
		o.nodeNames = e.NodeNames
		o.expires, err = e.parseNames()
	default:
		o.selector, err = e.parseSelector()
	}
	if err != nil {
		return o, err
	}
	if e.Priority != nil {
		o.priority = *e.Priority
	}
	o.settings, err = e.layOver(base)
	return o, err
}

func (e overrideEntry) parseNames() (expires time.Time, err error) {
	if e.Priority != nil {
		return expires, errors.New("nodeNames beat every selector: remove priority")
	}
	for _, name := range e.NodeNames {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return expires, fmt.Errorf(
				"nodeNames has %.100q, which no Node can be called: give names as `kubectl get nodes` prints them",
				name,
			)
		}
	}
	// RFC 3339 allows a space for the T, and `date --rfc-3339` prints one.
	expires, err = time.Parse(time.RFC3339, strings.Replace(e.Expires, " ", "T", 1))
	if err != nil {
		return expires, fmt.Errorf(
			"expires is %.60q: nodeNames need a time with its zone, such as 2030-01-31T18:00:00Z",
			e.Expires,
		)
	}
	return expires.UTC(), nil
}

func (e overrideEntry) parseSelector() (labels.Selector, error) {
	if e.Expires != "" {
		return nil, errors.New("only an override with nodeNames expires: remove expires")
	}
	selector, err := labels.Parse(e.NodeLabelSelector)
	if err != nil {
		return nil, fmt.Errorf(
			"nodeLabelSelector %.100q does not parse (%.200q): write it as for `kubectl get nodes -l`",
			e.NodeLabelSelector,
			err.Error(),
		)
	}
	return selector, nil
}

func (e overrideEntry) layOver(base Settings) (Settings, error) {
	if !strings.HasPrefix(string(e.Settings), "{") {
		return base, errors.New(
			"it has no settings: indent them under `settings:`, or write `settings: {}` to keep the base",
		)
	}
	settings := base.normalized()
	if err := decodeOver(&settings, e.Settings); err != nil {
		return base, fmt.Errorf("settings: %w", err)
	}
	settings = settings.normalized()
	return settings, settings.validate()
}
