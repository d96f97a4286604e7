// Package cluster prints the answers of kubectl numa for people.
package cluster

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/kubelet"
)

const (
	defaultWidth = 80
	// shortList is how many names are given before the rest are counted.
	shortList = 3
)

// Page is output under construction. Every piece of text on it has been through render.Text.
type Page struct {
	render.Options
	// Wide adds columns, and gives lists in full.
	Wide bool
	text strings.Builder
}

func (p *Page) String() string { return p.text.String() }

func (p *Page) width() int { return cmp.Or(p.Width, defaultWidth) }

func (p *Page) line(text string) { p.text.WriteString(strings.TrimRight(text, " ") + "\n") }

// Say prints a paragraph.
func (p *Page) Say(format string, args ...any) { p.say(render.Plain, format, args...) }

func (p *Page) say(style render.Style, format string, args ...any) {
	for _, line := range render.Wrap(render.Text(fmt.Sprintf(format, args...)), p.width()) {
		p.line(p.Paint(style, line))
	}
}

// sayParts puts two parts on one line if they fit, and else starts the second on a new one.
func (p *Page) sayParts(style render.Style, first, second string) {
	if first == "" || second == "" || len(first)+len(second) < p.width() {
		p.say(style, "%s", strings.TrimSpace(first+" "+second))
		return
	}
	p.say(style, "%s", first)
	p.say(style, "%s", second)
}

// gap parts what follows from what is already there.
func (p *Page) gap() {
	if p.text.Len() > 0 {
		p.line("")
	}
}

// names gives the first few, and counts the rest.
func (p *Page) names(names []string, limit int) string {
	if p.Wide {
		limit = len(names)
	}
	return kubelet.FirstFew(names, limit)
}

func (p *Page) caveats(c fleet.Caveats) {
	p.listings("Not known", c.Unknown)
	p.listings("Warning", c.Warnings)
}

func (p *Page) listings(heading string, listings []fleet.Listing) {
	for _, l := range listings {
		p.say(render.Yellow, "%s: %s: %s.", heading, p.names(l.Nodes, shortList), l.Remark)
	}
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:] + "."
}

func stringsOf[T any](values []T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return texts
}

// cores spells thousandths of a CPU: 2, 0.25.
func cores(milli int64) string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.3f", float64(milli)/1000), "0"), ".")
}
