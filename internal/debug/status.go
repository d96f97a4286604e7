// Package debug lets people and Prometheus look into a running agent: a gRPC service on a Unix
// socket, metrics, and health checks. It only reads, and never holds up the agent.
package debug

import (
	"io"
	"time"

	"github.com/numascout/numascout/internal/config"
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// Agent is what is looked into. Its methods may be called from any goroutine.
type Agent interface {
	Status() Status
	Capture(w io.Writer) error
}

// Status is what an agent knows. Its JSON is the output of `numascout status -o json`.
type Status struct {
	Version  string           `json:"version"`
	Node     kubelet.Node     `json:"report"`
	Usage    *hoststate.Usage `json:"usage,omitempty"`
	Sources  []Part           `json:"sources"`
	Objects  []Part           `json:"objects"`
	Plugins  []Part           `json:"plugins,omitempty"`
	Settings Settings         `json:"settings"`
	// Refusals is report.Report.Refusals. It is nil until the node has been read.
	Refusals map[string]int `json:"-"`

	// Ready is set when each enabled object is published, has no CRD, or is another producer's.
	Ready bool `json:"-"`
	// LastLoop is when the loop last came round, and LastComplete when it last had a complete reading of
	// the kubelet.
	LastLoop, LastComplete time.Time `json:"-"`
}

// Part is a source, a published object or a plugin.
type Part struct {
	Name    string `json:"name"`
	Working bool   `json:"working"`
	// Detail is what it holds or, if it is not working, the cause and the remedy.
	Detail    string    `json:"detail,omitempty"`
	Succeeded time.Time `json:"lastSuccess,omitzero"`
	// Reading is a source's last value, of its own type. It is only ever encoded.
	Reading any `json:"-"`
}

// Settings is the configuration in force.
type Settings struct {
	Values   config.Settings `json:"values"`
	Hash     string          `json:"hash"`
	Override string          `json:"override,omitempty"`
}
