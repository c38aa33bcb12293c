package bench

import (
	"fmt"
	"io"
	"strings"
)

const nameWidth, cellWidth = 35, 26

// WriteHeading starts a table whose lines are written as they are measured.
func (b *Bench) WriteHeading(w io.Writer) error {
	titles := []string{fmt.Sprintf("synthetic %d, warm", VocabSize), fmt.Sprintf("synthetic %d, cold", VocabSize)}
	if len(b.real) > 0 {
		titles = append(titles, fmt.Sprintf("real %d, warm", len(b.real[0])))
	}
	first, second := fmt.Sprintf("%-*s", nameWidth, "µs per token"), fmt.Sprintf("%-*s", nameWidth, "chain")
	for _, title := range titles {
		first += fmt.Sprintf("%*s", cellWidth, title)
		second += fmt.Sprintf("%9s%10s%7s", "ours", "llama.cpp", "ratio")
	}
	_, err := fmt.Fprintf(w, "%s\n%s  target\n", first, second)
	return err
}

// WriteLine writes one line of the table.
func (r Result) WriteLine(w io.Writer) error {
	line := fmt.Sprintf("%-*s", nameWidth, r.Chain) + cell(r.NS, r.LlamaNS) + cell(r.ColdNS, r.LlamaColdNS)
	if r.RealNS > 0 {
		line += cell(r.RealNS, r.LlamaRealNS)
	}
	if r.Target > 0 && r.LlamaNS > 0 {
		verdict := "met"
		if float64(r.LlamaNS) < r.Target*float64(r.NS) {
			verdict = "MISSED"
		}
		line += fmt.Sprintf("  %g× %s", r.Target, verdict)
	}
	_, err := fmt.Fprintln(w, strings.TrimRight(line, " "))
	return err
}

func cell(ours, theirs int64) string {
	if theirs == 0 {
		return fmt.Sprintf("%9.1f%10s%7s", float64(ours)/1e3, "-", "-")
	}
	return fmt.Sprintf("%9.1f%10.1f%6.1f×", float64(ours)/1e3, float64(theirs)/1e3, float64(theirs)/float64(ours))
}
