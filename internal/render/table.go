package render

import (
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/numascout/numascout/internal/words"
)

const (
	columnGap = 2
	// minLastColumn is the least room in which a last column is wrapped.
	minLastColumn = 20
	// maxRows keeps a long table to the height of one terminal, unless the page is wide.
	maxRows = 30
)

type cell struct {
	text  string
	width int
	style Style
}

// Table is rows of equally many cells. Its last column wraps.
type Table struct {
	// Indent is the number of spaces before each row.
	Indent int
	// headerRows is 1, or 0 for a table without a header.
	headerRows int
	rows       [][]cell
}

// NewTable returns a table with a header. The zero Table has none.
func NewTable(header ...string) *Table {
	t := &Table{headerRows: 1}
	t.Add(header...)
	for i := range header {
		t.Paint(i, Bold)
	}
	return t
}

// Len counts the rows below the header.
func (t *Table) Len() int { return len(t.rows) - t.headerRows }

// Add adds a row.
func (t *Table) Add(texts ...string) {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].text = Text(text)
		row[i].width = displaywidth.String(row[i].text)
	}
	t.rows = append(t.rows, row)
}

// Paint styles a cell of the latest row.
func (t *Table) Paint(column int, style Style) { t.rows[len(t.rows)-1][column].style = style }

// measure returns each column's width, and the least width that the table needs.
func (t *Table) measure() (widths []int, needed int) {
	widths = make([]int, len(t.rows[0]))
	for _, row := range t.rows {
		for i, c := range row {
			widths[i] = max(widths[i], c.width)
		}
	}
	last := len(widths) - 1
	needed = t.Indent + min(widths[last], minLastColumn)
	for _, width := range widths[:last] {
		needed += width + columnGap
	}
	return widths, needed
}

// Fits reports whether the table can be printed without narrowing its first column.
func (p *Page) Fits(t *Table) bool {
	_, needed := t.measure()
	return p.Wide || needed <= p.width()
}

// Table prints a table. It never cuts a name: one that is too long for the first column gets a line to itself.
func (p *Page) Table(t *Table) {
	widths, needed := t.measure()
	if !p.Wide && needed > p.width() {
		widths[0] = max(widths[0]-(needed-p.width()), t.rows[0][0].width)
	}
	for _, row := range t.rows {
		p.tableRow(row, t.Indent, widths)
	}
}

// UnwrappedTable gives each row exactly one line, however long, for a table that is read by grep and awk too.
func (p *Page) UnwrappedTable(t *Table) {
	if len(t.rows) == 0 {
		return
	}
	widths, _ := t.measure()
	padding := strings.Repeat(" ", slices.Max(widths)+columnGap)
	for _, row := range t.rows {
		last := len(row) - 1
		for i, c := range row[:last] {
			p.text.WriteString(p.Paint(c.style, c.text))
			p.text.WriteString(padding[:widths[i]-c.width+columnGap])
		}
		p.line(p.Paint(row[last].style, row[last].text))
	}
}

func (p *Page) tableRow(row []cell, indent int, widths []int) {
	margin := strings.Repeat(" ", indent)
	head := margin
	used := indent
	last := len(row) - 1
	for i, c := range row[:last] {
		if c.width > widths[i] {
			p.line(margin + p.Paint(c.style, c.text))
			c = cell{}
		}
		head += p.Paint(c.style, c.text) + strings.Repeat(" ", widths[i]-c.width+columnGap)
		used += widths[i] + columnGap
	}
	room := max(p.width()-used, minLastColumn)
	if p.Wide {
		room = len(row[last].text)
	}
	for _, part := range Wrap(row[last].text, room) {
		p.line(head + p.Paint(row[last].style, part))
		head = strings.Repeat(" ", used)
	}
}

// ShortTable prints the table's first rows, and counts the rest. The noun names what one row is.
func (p *Page) ShortTable(t *Table, noun string) {
	more := t.Len() - maxRows
	if more <= 0 || p.Wide {
		p.Table(t)
		return
	}
	t.rows = t.rows[:t.headerRows+maxRows]
	p.Table(t)
	p.Say("And %s: -o wide lists all.", words.Count(more, "more "+noun))
}

// Section is ShortTable after a gap. It prints nothing for a table without rows.
func (p *Page) Section(t *Table, noun string) {
	if t.Len() > 0 {
		p.Gap()
		p.ShortTable(t, noun)
	}
}
