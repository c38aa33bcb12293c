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
var picture string

// The layout, in pixels. Time runs along a logarithmic axis, so that a gap's length is a ratio.
const (
	axisLeft, axisWidth = 300, 460
	top, rowHeight      = 84, 24
)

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
	least, most := math.Inf(1), 0.0
	for _, result := range results {
		if result.NS <= 0 || result.LlamaNS <= 0 {
			return errors.New("each chain needs both figures, from a binary that has llama.cpp")
		}
		least, most = min(least, float64(min(result.NS, result.LlamaNS))), max(most, float64(max(result.NS, result.LlamaNS)))
	}
	least, most = least/2, most*2.5 // room for the labels
	at := func(ns int64) mark {
		x := axisLeft + axisWidth*math.Log(float64(ns)/least)/math.Log(most/least)
		return mark{int(x), humanize.Comma((ns + 500) / 1000)}
	}
	var ticks []mark
	for ns := int64(1000); float64(ns) <= most; ns *= 10 {
		if float64(ns) >= least {
			ticks = append(ticks, at(ns))
		}
	}
	var lines []line
	for i, r := range results {
		lines = append(lines, line{top + i*rowHeight, r.Chain, fmt.Sprintf("%d×", int(r.Ratio())), strings.Contains(r.Chain, "wasm"), at(r.NS), at(r.LlamaNS)})
	}
	bottom := top + len(lines)*rowHeight
	return template.Must(template.New("").Parse(picture)).Execute(w, map[string]any{
		"Vocab": humanize.Comma(bench.VocabSize), "Lines": lines, "Ticks": ticks, "Bottom": bottom, "Height": bottom + 16,
	})
}
