// Package render lays out text for a terminal: paragraphs, tables, and the tree of one node. The
// agent's command line and kubectl numa share it.
package render

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/numascout/numascout/internal/words"
	"github.com/numascout/numascout/kubelet"
)

// Text spells out whatever a terminal would act on or hide: control characters, escape sequences,
// changes of direction and invalid UTF-8. All text that others wrote must go through it.
func Text(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !strconv.IsPrint(r) }) {
		return s
	}
	var safe strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			safe.WriteString(s[:size])
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		}
		s = s[size:]
	}
	return safe.String()
}

// Bytes is words.Bytes.
func Bytes(size int64) string { return words.Bytes(size) }

// Amount spells an amount of a resource: a size for memory, else a count.
func Amount(resource kubelet.Resource, amount int64) string {
	if resource.IsMemory() {
		return Bytes(amount)
	}
	return strconv.FormatInt(amount, 10)
}

// cpuList shortens the evenly spaced ids of machines that interleave their sockets: 0,2,4,…,78.
func cpuList(cpus kubelet.IDSet) string {
	ids := cpus.List()
	if len(ids) == 1 {
		return "CPU " + cpus.String()
	}
	even := len(ids) > 8 && ids[1]-ids[0] > 1
	for i := 2; i < len(ids) && even; i++ {
		even = ids[i]-ids[i-1] == ids[1]-ids[0]
	}
	if even {
		return fmt.Sprintf("CPUs %d,%d,%d,…,%d", ids[0], ids[1], ids[2], ids[len(ids)-1])
	}
	return "CPUs " + cpus.String()
}

// Wrap breaks plain text into lines of at most width characters, at spaces or else commas.
func Wrap(text string, width int) (lines []string) {
	width = max(width, 1)
	rest := []rune(text)
	for len(rest) > width {
		cut := width
		for cut > 0 && rest[cut] != ' ' {
			cut--
		}
		if cut == 0 {
			for cut = width; cut > 0 && rest[cut-1] != ','; {
				cut--
			}
		}
		if cut == 0 {
			cut = width
		}
		lines = append(lines, strings.TrimRight(string(rest[:cut]), " "))
		for rest = rest[cut:]; len(rest) > 0 && rest[0] == ' '; {
			rest = rest[1:]
		}
	}
	if len(rest) > 0 || lines == nil {
		lines = append(lines, string(rest))
	}
	return lines
}
