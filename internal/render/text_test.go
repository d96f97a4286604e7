package render

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		`a "é" 名前 \n`:    `a "é" 名前 \n`,
		"\x1b[2J\r\n\t":  `\x1b[2J\r\n\t`,
		"a\u202eb\u200b": `a\u202eb\u200b`,
		"\x9b\u009b\x7f": `\x9b\u009b\x7f`,
	} {
		if got := Text(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBytes(t *testing.T) {
	for size, want := range map[int64]string{
		0:             "0",
		1023:          "1023",
		1024:          "1Ki",
		3 << 29:       "1.5Gi",
		777883648:     "742Mi",
		1<<30 - 1:     "1Gi",
		-3 << 19:      "-1.5Mi",
		math.MaxInt64: "8Ei",
	} {
		if got := Bytes(size); got != want {
			t.Errorf("%d: got %s, want %s", size, got, want)
		}
	}
}

func TestCPUList(t *testing.T) {
	for list, want := range map[string]string{
		"3":                     "CPU 3",
		"0-15":                  "CPUs 0-15",
		"1,3,5,7,9,11,13,15,17": "CPUs 1,3,5,…,17",
		"1,3,5,7,9,11,13,15,18": "CPUs 1,3,5,7,9,11,13,15,18",
	} {
		if got := cpuList(set(list)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWrap(t *testing.T) {
	for text, want := range map[string][]string{
		"":              {""},
		"one two three": {"one two", "three"},
		"0,2,4,6,8,10":  {"0,2,4,", "6,8,10"},
		"unbreakable":   {"unbreak", "able"},
	} {
		if got := Wrap(text, 7); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzTextAndWrap(f *testing.F) {
	f.Add("a\x1b[0m b,\xff\u202e", 3)
	f.Fuzz(func(t *testing.T, text string, width int) {
		safe := Text(text)
		if !utf8.ValidString(safe) || strings.ContainsFunc(safe, func(r rune) bool { return !strconv.IsPrint(r) }) ||
			Text(safe) != safe {
			t.Errorf("%q became %q", text, safe)
		}
		lines := Wrap(safe, width)
		tooWide := slices.ContainsFunc(
			lines,
			func(line string) bool { return utf8.RuneCountInString(line) > max(width, 1) },
		)
		if tooWide || strings.ReplaceAll(strings.Join(lines, ""), " ", "") != strings.ReplaceAll(safe, " ", "") {
			t.Errorf("%q at width %d is %q", safe, width, lines)
		}
	})
}
