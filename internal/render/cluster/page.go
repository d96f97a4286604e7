// Package cluster prints the answers of kubectl numa for people.
package cluster

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/numascout/numascout/internal/fleet"
	"github.com/numascout/numascout/internal/render"
	"github.com/numascout/numascout/internal/words"
)

// shortList is how many names are given before the rest are counted.
const shortList = 3

// Page is a render.Page that can print each command's answer.
type Page struct{ render.Page }

// names gives the first few, and counts the rest.
func (p *Page) names(names []string, limit int) string {
	if p.Wide {
		limit = len(names)
	}
	return words.FirstFew(names, limit)
}

func (p *Page) caveats(c fleet.Caveats) {
	p.listings("Not known", c.Unknown)
	p.listings("Warning", c.Warnings)
}

func (p *Page) listings(heading string, listings []fleet.Listing) {
	for _, l := range listings {
		p.SayStyled(render.Yellow, "%s: %s: %s.", heading, p.names(l.Nodes, shortList), l.Remark)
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
