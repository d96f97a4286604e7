package render

import (
	"cmp"
	"strings"
	"unicode/utf8"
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

// page is output under construction.
type page struct {
	Options
	strings.Builder
}

// row starts the first line with first, and any further ones with rest, which is as wide.
func (p *page) row(first, rest string, r row) {
	room := max(cmp.Or(p.Width, defaultWidth)-utf8.RuneCountInString(rest), minTextWidth)
	var head string
	var indent int
	for _, part := range Wrap(Text(r.label), room) {
		if head != "" {
			p.line(first, head)
			first = rest
		}
		head, indent = p.Paint(r.labelStyle, part), utf8.RuneCountInString(part)
	}
	if r.bar != "" {
		head, indent = head+" "+p.Paint(r.barStyle, r.bar), indent+1+utf8.RuneCountInString(r.bar)
	}
	if indent > 0 {
		head, indent = head+"  ", indent+2
	}
	text := Text(r.text)
	if text != "" && room-indent < min(minTextWidth, utf8.RuneCountInString(text)) {
		p.line(first, head)
		first, head, indent = rest, "  ", 2
	}
	for _, line := range Wrap(text, room-indent) {
		p.line(first, head+p.Paint(r.textStyle, line))
		first, head = rest, strings.Repeat(" ", indent)
	}
}

func (p *page) line(prefix, content string) {
	p.WriteString(strings.TrimRight(prefix+content, " ") + "\n")
}

func (p *page) branches(prefix string, branches []branch) {
	for i, b := range branches {
		fork, below := "├─ ", "│  "
		if i == len(branches)-1 {
			fork, below = "└─ ", "   "
		}
		p.row(prefix+fork, prefix+below, b.heading)
		for _, r := range b.rows {
			p.row(prefix+below+"  ", prefix+below+"  ", r)
		}
		p.branches(prefix+below, b.children)
	}
}
