package compare

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
)

const percent = 100

// WriteTable writes a line for each result.
func WriteTable(w io.Writer, results []Result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "manifest\tdiversity, %\trepetition, %\tsurprisal, bits\tµs a token\ttokens")
	for _, r := range results {
		fmt.Fprintln(table, strings.Join([]string{
			contract.Printable(r.Name),
			r.Diversity.format(percent, 1),
			r.Repetition.format(percent, 1),
			r.Surprisal.format(1, 2),
			r.Cost.format(1, 1),
			r.Length.format(1, 0),
		}, "\t"))
	}
	return table.Flush()
}

func (f Figure) format(scale float64, decimals int) string {
	switch f.Count {
	case 0:
		return "-"
	case 1:
		return fmt.Sprintf("%.*f", decimals, scale*f.Mean)
	}
	return fmt.Sprintf("%.*f ± %.*f", decimals, scale*f.Mean, decimals, scale*f.Spread)
}
