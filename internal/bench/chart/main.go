// Chart draws the output of `wasmsample bench --json` as SVG. Run it with `make chart`.
package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"log"
	"math"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/wasmsample/wasmsample/internal/bench"
)

//go:embed chart.svg.tmpl
var svgTemplate string

// The layout, in pixels. Time runs along a logarithmic axis, so that a gap's length is a ratio.
const (
	axisLeft, axisWidth = 300, 460
	top, rowHeight      = 84, 24
)

// A mark is a time on the axis, labelled in microseconds.
type mark struct {
	X     int
	Label string
}

type line struct {
	Y            int
	Name, Ratio  string
	IsPlugin     bool
	Ours, Theirs mark
}

// A chart is the data for the template.
type chart struct {
	Vocab          string
	Lines          []line
	Ticks          []mark
	Bottom, Height int
}

// An axis holds the times at its two ends, in nanoseconds.
type axis struct{ low, high float64 }

func newAxis(results []bench.Result) axis {
	shortest, longest := math.Inf(1), 0.0
	for _, r := range results {
		shortest = min(shortest, float64(r.NS), float64(r.LlamaNS))
		longest = max(longest, float64(r.NS), float64(r.LlamaNS))
	}
	return axis{low: shortest / 2, high: longest * 2.5} // with room for the labels
}

func (a axis) mark(ns int64) mark {
	x := axisLeft + axisWidth*math.Log(float64(ns)/a.low)/math.Log(a.high/a.low)
	return mark{X: int(x), Label: humanize.Comma((ns + 500) / 1000)}
}

// ticks marks each power of ten from a microsecond up.
func (a axis) ticks() (ticks []mark) {
	for ns := int64(1000); float64(ns) <= a.high; ns *= 10 {
		if float64(ns) >= a.low {
			ticks = append(ticks, a.mark(ns))
		}
	}
	return ticks
}

func main() {
	if err := draw(os.Stdout, os.Stdin); err != nil {
		log.Fatal(err)
	}
}

func draw(w io.Writer, r io.Reader) error {
	var results []bench.Result
	if err := json.NewDecoder(r).Decode(&results); err != nil {
		return err
	}
	for _, result := range results {
		if result.NS <= 0 || result.LlamaNS <= 0 {
			return errors.New("each chain needs both figures, from a binary that has llama.cpp")
		}
	}
	times := newAxis(results)
	bottom := top + len(results)*rowHeight
	c := chart{Vocab: humanize.Comma(bench.VocabSize), Ticks: times.ticks(), Bottom: bottom, Height: bottom + 16}
	for i, result := range results {
		c.Lines = append(c.Lines, line{
			Y:        top + i*rowHeight,
			Name:     result.Chain,
			Ratio:    fmt.Sprintf("%d×", int(result.Ratio())),
			IsPlugin: strings.Contains(result.Chain, "wasm"),
			Ours:     times.mark(result.NS),
			Theirs:   times.mark(result.LlamaNS),
		})
	}
	return template.Must(template.New("").Parse(svgTemplate)).Execute(w, c)
}
