// Package words spells counts, sizes and lists of names for messages.
package words

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// FirstFew joins up to limit names, and counts the rest: "a, b and 3 more".
func FirstFew(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}

// Count spells a number of things: "1 socket", "2 sockets".
func Count(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return strconv.Itoa(count) + " " + noun
}

// Bytes spells a size with a binary suffix and at most one decimal: 512Mi, 1.5Gi.
func Bytes(size int64) string {
	value := float64(size)
	for _, suffix := range []string{"", "Ki", "Mi", "Gi", "Ti", "Pi"} {
		rounded := math.Round(value*10) / 10
		if math.Abs(value) >= 100 {
			rounded = math.Round(value)
		}
		if math.Abs(rounded) < 1024 {
			return strconv.FormatFloat(rounded, 'f', -1, 64) + suffix
		}
		value /= 1024
	}
	return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64) + "Ei"
}

// IsMisspelling is true if two words differ in one place, by at most two letters, and have more than that in common.
func IsMisspelling(a, b string) bool {
	const slip = 2
	common := 0
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
		common++
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
		common++
	}
	return common > slip && len(a) <= slip && len(b) <= slip
}
