package render

import (
	"github.com/numascout/numascout/internal/hoststate"
	"github.com/numascout/numascout/kubelet"
)

// Style is a terminal's graphic rendition.
type Style string

// The styles in use.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Options says how to draw.
type Options struct {
	// Color is for terminals only. Nothing is told by color alone.
	Color bool
	// Width is in columns, and 0 means 80.
	Width int
	// Usage, if set, is shown beside what is allocated.
	Usage *hoststate.Usage
}

// Paint returns the text in a style, if color is on.
func (o Options) Paint(style Style, text string) string {
	if !o.Color || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// SeverityStyle returns the style of a finding's severity.
func SeverityStyle(severity kubelet.Severity) Style {
	switch severity {
	case kubelet.SeverityError:
		return Red
	case kubelet.SeverityWarning:
		return Yellow
	default:
		return Plain
	}
}
