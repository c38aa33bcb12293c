package bench

import (
	"fmt"
	"io"
	"strings"
)

const nameWidth, cellWidth = 35, 26

// WriteHeading starts a table whose lines are written as they are measured.
func (b *Bench) WriteHeading(w io.Writer) error {
	first, second := fmt.Sprintf("%-*s", nameWidth, "µs per token"), fmt.Sprintf("%-*s", nameWidth, "chain")
	for _, set := range b.sets {
		first += fmt.Sprintf("%*s", cellWidth, fmt.Sprintf("%s, %d logits", set.name, len(set.rows[0])))
		second += fmt.Sprintf("%9s%10s%7s", "ours", "llama.cpp", "ratio")
	}
	_, err := fmt.Fprintf(w, "%s\n%s  targets\n", first, second)
	return err
}

// WriteLine writes one line of the table.
func (b *Bench) WriteLine(w io.Writer, r Result) error {
	line := fmt.Sprintf("%-*s", nameWidth, r.Chain) + r.cell()
	for _, set := range b.sets[1:] {
		line += r.Rows[set.name].cell()
	}
	_, err := fmt.Fprintln(w, strings.TrimRight(line+"  "+strings.Join(b.verdicts(r), "; "), " "))
	return err
}

func (f Figure) cell() string {
	if f.LlamaNS == 0 {
		return fmt.Sprintf("%9.1f%10s%7s", float64(f.NS)/1e3, "-", "-")
	}
	return fmt.Sprintf("%9.1f%10.1f%6.1f×", float64(f.NS)/1e3, float64(f.LlamaNS)/1e3, f.Ratio())
}

// Ratio is how many times faster than llama.cpp's our chain ran.
func (f Figure) Ratio() float64 { return float64(f.LlamaNS) / float64(f.NS) }

func (b *Bench) verdicts(r Result) (list []string) {
	add := func(met bool, format string, args ...any) {
		list = append(list, fmt.Sprintf(format, args...)+map[bool]string{true: " met", false: " MISSED"}[met])
	}
	if r.Speedup > 0 && r.LlamaNS > 0 {
		add(r.Ratio() >= r.Speedup, "%g×", r.Speedup)
	}
	if floors := float64(r.NS) / float64(r.FloorNS); r.Floors > 0 {
		add(floors <= r.Floors, "%.1f floors of %.1f µs, %g", floors, float64(r.FloorNS)/1e3, r.Floors)
	}
	hostile, slower := false, false
	for _, set := range b.sets {
		if figure := r.Rows[set.name]; set.hostile && figure.LlamaNS > 0 {
			hostile, slower = true, slower || figure.Ratio() < 1
		}
	}
	if hostile {
		add(!slower, "never slower")
	}
	if large, ok := r.Rows["large"]; ok {
		// The floor itself can grow by more than ten, as a row outgrows a cache.
		growth, allowed := float64(large.NS)/float64(r.NS), 1.25*max(10, float64(large.FloorNS)/float64(r.FloorNS))
		add(growth <= allowed, "grows %.1f×, linear", growth)
	}
	return list
}
