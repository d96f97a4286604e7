package cluster

import (
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/numascout/numascout/internal/render"
)

const (
	columnGap = 2
	// leastLastColumn is the least room in which a last column is wrapped.
	leastLastColumn = 20
)

type cell struct {
	text  string
	width int
	style render.Style
}

// table has a header and rows. Its last column wraps.
type table struct {
	indent int
	rows   [][]cell
}

func newTable(header ...string) *table {
	t := &table{}
	t.add(header...)
	for i := range header {
		t.paint(i, render.Bold)
	}
	return t
}

func (t *table) add(texts ...string) {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].text = render.Text(text)
		row[i].width = lipgloss.Width(row[i].text)
	}
	t.rows = append(t.rows, row)
}

// paint styles a cell of the latest row.
func (t *table) paint(column int, style render.Style) { t.rows[len(t.rows)-1][column].style = style }

// measure returns each column's width, and the least that the table needs.
func (t *table) measure() (widths []int, needed int) {
	widths = make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		for i, c := range row {
			widths[i] = max(widths[i], c.width)
		}
	}
	last := len(widths) - 1
	needed = t.indent + min(widths[last], leastLastColumn)
	for _, width := range widths[:last] {
		needed += width + columnGap
	}
	return widths, needed
}

// table never cuts a name: one that is too long for the first column gets a line to itself.
func (p *Page) table(t *table) {
	widths, needed := t.measure()
	if !p.Wide && needed > p.width() {
		widths[0] = max(widths[0]-(needed-p.width()), t.rows[0][0].width)
	}
	last, margin := len(widths)-1, strings.Repeat(" ", t.indent)
	for _, row := range t.rows {
		head, used := margin, t.indent
		for i, c := range row[:last] {
			padding := widths[i] - c.width
			if padding < 0 {
				p.line(margin + p.Paint(c.style, c.text))
				c.text, padding = "", widths[i]
			}
			head, used = head+p.Paint(c.style, c.text)+strings.Repeat(" ", padding+columnGap), used+widths[i]+columnGap
		}
		room := max(p.width()-used, leastLastColumn)
		if p.Wide {
			room = len(row[last].text)
		}
		for _, part := range render.Wrap(row[last].text, room) {
			p.line(head + p.Paint(row[last].style, part))
			head = strings.Repeat(" ", used)
		}
	}
}

// mostRows keeps a long list to one screen, unless the page is wide.
const mostRows = 30

// shortened prints the table's first rows, and counts the rest.
func (p *Page) shortened(t *table, noun string) {
	more := len(t.rows) - 1 - mostRows
	if more <= 0 || p.Wide {
		p.table(t)
		return
	}
	t.rows = t.rows[:1+mostRows]
	p.table(t)
	p.Say("And %s: -o wide lists all.", render.Count(more, "more "+noun))
}

func (p *Page) section(t *table, noun string) {
	if len(t.rows) > 1 {
		p.gap()
		p.shortened(t, noun)
	}
}
