// Package trace presents a [host.Trace]: as JSON, which the command and the server share, and for a terminal.
package trace

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/host"
)

// How many leaders are taken from each step: by default, and at most.
const (
	Leaders    = 8
	MaxLeaders = 100
)

// A Token is one line of `trace --json`. docs/tracing.md explains the fields.
type Token struct {
	Index   int        `json:"index"`
	Token   host.Token `json:"token"`
	Text    string     `json:"text"`
	P       float64    `json:"p"`
	Stages  []Stage    `json:"stages"`
	Leaders []Leader   `json:"leaders"`
}

// A Stage is a [host.Step].
type Stage struct {
	Name        string             `json:"name"`
	In          int                `json:"in"`
	Out         int                `json:"out"`
	Kept        float64            `json:"kept"`
	EntropyBits float64            `json:"entropy_bits"`
	Nanoseconds int64              `json:"ns"`
	Fuel        int64              `json:"fuel,omitempty"`
	Gauges      map[string]float64 `json:"gauges,omitempty"`
	Skipped     string             `json:"skipped,omitempty"`
}

// A Leader is a [host.Leader].
type Leader struct {
	ID   host.Token `json:"id"`
	Text string     `json:"text"`
	P    []float64  `json:"p"`

	Withheld host.Withheld `json:"withheld,omitempty"`
}

// Of describes the token that a tracing chain has just picked. The vocabulary may be nil.
func Of(chain *host.Chain, vocab host.Vocab, index, leaders int) Token {
	traced := chain.Trace(leaders)
	t := Token{Index: index, Token: traced.Token}
	for _, step := range traced.Steps {
		stage := Stage{step.Name, step.In, step.Out, step.Kept, step.Entropy / math.Ln2, step.Elapsed.Nanoseconds(), step.Fuel, step.Gauges, ""}
		if step.Skipped != nil {
			stage.Skipped = step.Skipped.Error()
		}
		t.Stages = append(t.Stages, stage)
	}
	for _, leader := range traced.Leaders {
		if vocab != nil {
			leader.Text = spellBytes(vocab.Piece(leader.ID))
		}
		t.Leaders = append(t.Leaders, Leader(leader))
		if leader.ID == t.Token {
			t.Text, t.P = leader.Text, leader.P[0]
		}
	}
	return t
}

// spellBytes keeps apart the tokens that are parts of characters, which JSON would make all alike.
func spellBytes(piece string) string {
	var text strings.Builder
	for piece != "" {
		r, size := utf8.DecodeRuneInString(piece)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&text, "<0x%02X>", piece[0])
		} else {
			text.WriteString(piece[:size])
		}
		piece = piece[size:]
	}
	return text.String()
}

// cutBy returns the name of the stage that removed a leader, or "".
func (t Token) cutBy(l Leader) string {
	if i := slices.Index(l.P, 0); i >= 0 && l.P[len(l.P)-1] == 0 {
		return t.Stages[i].Name
	}
	return ""
}
