// Package words shortens lists of names for messages.
package words

import (
	"fmt"
	"strings"
)

// FirstFew joins up to limit names, and counts the rest: "a, b and 3 more".
func FirstFew(names []string, limit int) string {
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}
