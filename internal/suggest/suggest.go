// Package suggest words the error for a name that is not known.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Unknown says that name is no known thing of its kind, and gives the nearest and all the others.
func Unknown(kind, name string, known []string) string {
	const longest = 60
	if len(name) > longest {
		name = strings.ToValidUTF8(name[:longest], "") + "…"
	}
	if len(known) == 0 {
		return fmt.Sprintf("unknown %s %q; none is expected here", kind, name)
	}
	nearest, least := "", 0
	for _, candidate := range known {
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); nearest == "" || d < least {
			nearest, least = candidate, d
		}
	}
	message := fmt.Sprintf("unknown %s %q; did you mean %q?", kind, name, nearest)
	if len(known) > 1 {
		message += " (known: " + strings.Join(known, ", ") + ")"
	}
	return message
}

// distance puts an abbreviation, such as temp for temperature, between one typo and two.
func distance(a, b string) int {
	d := 2 * levenshtein.ComputeDistance(a, b)
	if min(len(a), len(b)) >= 3 && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)) {
		return min(d, 3)
	}
	return d
}
