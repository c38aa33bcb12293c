package trace

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
)

const (
	barWidth, nameWidth = 12, 16
	bold, dim, accent   = "1", "2", "36"
)

// A Pen draws tokens. With neither field set, its bars and labels are plain ASCII.
type Pen struct{ Blocks, Colour bool }

func (p Pen) paint(style, text string) string {
	if !p.Colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// bar shows any share above 0.
func (p Pen) bar(share float64, style string) string {
	eighths := int(math.Ceil(share * barWidth * 8))
	bar := strings.Repeat("#", (eighths+7)/8)
	if p.Blocks {
		bar = strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
	}
	return p.paint(style, fmt.Sprintf("%-*s", barWidth, bar))
}

func percent(share float64) string {
	if share > 0 && share < 0.0005 {
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}

// label quotes, so that a model's text cannot steer the terminal.
func label(id host.Token, text string) string {
	if text == "" {
		return fmt.Sprint("id ", id)
	}
	return strconv.Quote(text)
}

// Draw writes a table of the stages, and one of the leaders. It fits 80 columns, but for long texts and gauges.
func (p Pen) Draw(w io.Writer, t Token) error {
	lines := []string{
		p.paint(bold, fmt.Sprintf("token %d: %s", t.Index+1, label(t.Token, t.Text))),
		p.paint(dim, fmt.Sprintf("  %-*s %-*s %7s %7s %9s", nameWidth, "stage", barWidth+8, "candidates (log)", "kept", "bits", "time, us")),
	}
	for i, s := range t.Stages {
		share := math.Log1p(float64(s.Out)) / math.Log1p(float64(t.Stages[0].Out))
		kept, elapsed := percent(s.Kept), fmt.Sprintf("%.1f", float64(s.Nanoseconds)/1e3)
		if i == 0 {
			kept, elapsed = "", ""
		}
		lines = append(lines, fmt.Sprintf("  %-*.*s %s %7s %7s %7.2f %9s%s", nameWidth, nameWidth, contract.Printable(s.Name),
			p.bar(min(share, 1), accent), humanize.Comma(int64(s.Out)), kept, s.EntropyBits, elapsed, s.notes()))
	}
	lines = append(lines, p.paint(dim, fmt.Sprintf("  %-*s  %-*s  token", barWidth+7, "from the model", barWidth+15, "after the chain")))
	for _, l := range t.Leaders {
		last, text := l.P[len(l.P)-1], label(l.ID, l.Text)
		after := fmt.Sprintf("%s %6s%8s", p.bar(last, accent), percent(last), "")
		if l.Withheld != "" {
			after, text = p.paint(dim, fmt.Sprintf("%-*s", barWidth+15, l.Withheld)), p.paint(dim, text)
		} else if stage := t.cutBy(l); stage != "" {
			after, text = p.paint(dim, fmt.Sprintf("cut by %-*.*s", barWidth+8, barWidth+8, contract.Printable(stage))), p.paint(dim, text)
		} else if l.ID == t.Token {
			text = p.paint(bold, text+"  <- picked")
		}
		lines = append(lines, fmt.Sprintf("  %s %6s  %s  %s", p.bar(l.P[0], dim), percent(l.P[0]), after, text))
	}
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	_, err := io.WriteString(w, strings.Join(lines, "\n")+"\n\n")
	return err
}

func (s Stage) notes() (text string) {
	if s.Fuel > 0 {
		text += "  fuel " + humanize.Comma(s.Fuel)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Gauges)) {
		text += fmt.Sprintf("  %s %.4g", contract.Printable(name), s.Gauges[name])
	}
	if s.Skipped != "" {
		text += "  skipped: " + contract.Printable(s.Skipped)
	}
	return text
}
