package render

import (
	"math"
	"strings"
)

// Bar draws used against total in width cells. It is empty or full only if that is exactly so.
func Bar(used, total int64, width int) string {
	width = max(width, 0)
	var filled int
	switch {
	case total <= 0:
		return strings.Repeat("·", width)
	case used >= total:
		filled = width
	case used > 0:
		filled = int(math.Round(float64(used) / float64(total) * float64(width)))
		filled = min(max(min(filled, width-1), 1), width)
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}
