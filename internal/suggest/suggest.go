// Package suggest words the error for a name that is not known.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Unknown says that name is no known thing of its kind, and gives the nearest and all the others.
func Unknown(kind, name string, known []string) string {
	name = shorten(name)
	if len(known) == 0 {
		return fmt.Sprintf("unknown %s %q; none is expected here", kind, name)
	}
	best, _ := nearest(name, known)
	message := fmt.Sprintf("unknown %s %q; did you mean %q?", kind, name, best)
	if len(known) > 1 {
		message += " (known: " + strings.Join(known, ", ") + ")"
	}
	return message
}

// Typo returns a known name that is one or two slips from name, or "".
func Typo(name string, known []string) string {
	if best, d := nearest(shorten(name), known); d > 0 && d <= 4 && len(name) > 3 {
		return best
	}
	return ""
}

func shorten(name string) string {
	const longest = 60
	if len(name) > longest {
		return strings.ToValidUTF8(name[:longest], "") + "…"
	}
	return name
}

func nearest(name string, known []string) (best string, least int) {
	for _, candidate := range known {
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); best == "" || d < least {
			best, least = candidate, d
		}
	}
	return best, least
}

// distance puts an abbreviation, such as temp for temperature, between one typo and two.
func distance(a, b string) int {
	d := 2 * levenshtein.ComputeDistance(a, b)
	if min(len(a), len(b)) >= 3 && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)) {
		return min(d, 3)
	}
	return d
}
