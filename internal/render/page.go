package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

const (
	defaultWidth = 80
	// minTextWidth is the least room in which text may start beside its label.
	minTextWidth = 24
)

// row is a label, maybe a bar, and text that wraps. The page makes both label and text safe.
type row struct {
	label      string
	labelStyle Style
	bar        string
	barStyle   Style
	text       string
	textStyle  Style
}

// branch is a heading, the rows that belong to it, and the branches below.
type branch struct {
	heading  row
	rows     []row
	children []branch
}

// Page is text under construction, for a terminal of a known width. It is the one place that wraps
// text, and every piece of text that it is given goes through Text.
type Page struct {
	Options
	// Wide turns off the wrapping of tables, and gives lists in full.
	Wide bool
	text strings.Builder
}

func (p *Page) String() string { return p.text.String() }

// IsEmpty reports whether nothing has been printed yet.
func (p *Page) IsEmpty() bool { return p.text.Len() == 0 }

func (p *Page) width() int { return cmp.Or(p.Width, defaultWidth) }

func (p *Page) line(text string) { p.text.WriteString(strings.TrimRight(text, " ") + "\n") }

// Gap prints an empty line, unless the page is empty.
func (p *Page) Gap() {
	if !p.IsEmpty() {
		p.line("")
	}
}

// Say prints a paragraph.
func (p *Page) Say(format string, args ...any) { p.SayStyled(Plain, format, args...) }

// SayStyled prints a paragraph in a style.
func (p *Page) SayStyled(style Style, format string, args ...any) {
	p.Indented(0, style, fmt.Sprintf(format, args...))
}

// Indented prints a paragraph, each line of which starts with that many spaces.
func (p *Page) Indented(indent int, style Style, text string) {
	for _, line := range Wrap(Text(text), p.width()-indent) {
		p.line(strings.Repeat(" ", indent) + p.Paint(style, line))
	}
}

// SayParts puts two parts on one line if they fit, and otherwise starts the second on a new line.
func (p *Page) SayParts(style Style, first, second string) {
	if first == "" || second == "" || len(first)+len(second) < p.width() {
		p.Indented(0, style, strings.TrimSpace(first+" "+second))
		return
	}
	p.Indented(0, style, first)
	p.Indented(0, style, second)
}

// SayCommand is like SayParts, but never wraps the command, so that it can be copied to a shell.
func (p *Page) SayCommand(lead, command string) {
	if len(lead)+len(command) < p.width() {
		p.Say("%s %s", lead, command)
		return
	}
	p.Say("%s", lead)
	p.line("  " + Text(command))
}

// row prints a row. Its first line starts with prefix, and its other lines with the equally wide continuation.
func (p *Page) row(prefix, continuation string, r row) {
	emit := func(text string) {
		p.line(prefix + text)
		prefix = continuation
	}
	room := max(p.width()-displaywidth.String(continuation), minTextWidth)
	labelLines := Wrap(Text(r.label), room)
	last := len(labelLines) - 1
	for _, line := range labelLines[:last] {
		emit(p.Paint(r.labelStyle, line))
	}
	// head is what stands to the left of the text, and indent is its width.
	head := p.Paint(r.labelStyle, labelLines[last])
	indent := displaywidth.String(labelLines[last])
	if r.bar != "" {
		head += " " + p.Paint(r.barStyle, r.bar)
		indent += 1 + displaywidth.String(r.bar)
	}
	if indent > 0 {
		head += "  "
		indent += 2
	}
	text := Text(r.text)
	if text != "" && room-indent < min(minTextWidth, displaywidth.String(text)) {
		emit(head)
		head = "  "
		indent = 2
	}
	for _, line := range Wrap(text, room-indent) {
		emit(head + p.Paint(r.textStyle, line))
		head = strings.Repeat(" ", indent)
	}
}

func (p *Page) branches(prefix string, branches []branch) {
	for i, b := range branches {
		fork := "├─ "
		below := "│  "
		if i == len(branches)-1 {
			fork = "└─ "
			below = "   "
		}
		p.row(prefix+fork, prefix+below, b.heading)
		for _, r := range b.rows {
			p.row(prefix+below+"  ", prefix+below+"  ", r)
		}
		p.branches(prefix+below, b.children)
	}
}
