package grammar

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

// A rival is llama.cpp's side, with the same vocabulary.
type rival struct {
	*llama.Model
	theirs *reference.Vocab
}

func newRival(t *testing.T, path string) rival {
	t.Helper()
	model, err := llama.Load(t.Context(), path, llama.Options{VocabOnly: true})
	require.NoError(t, err)
	theirs, err := reference.LoadVocab(path)
	require.NoError(t, err)
	t.Cleanup(func() {
		theirs.Close()
		model.Close()
	})
	return rival{model, theirs}
}

// unfinished returns the bytes of a last character that may yet be completed.
func unfinished(text string) (rest string, valid bool) {
	for ; text != "" && utf8.FullRuneInString(text); text = rest {
		r, size := utf8.DecodeRuneInString(text)
		rest = text[size:]
		if r == utf8.RuneError && size == 1 {
			return "", false
		}
	}
	return text, true
}

// walk compares each token at each step. llama.cpp has two faults, on bytes that are not whole
// characters: it allows some that are not UTF-8, and in a negated class it bans each lead byte that a
// listed character has.
func (r rival) walk(t *testing.T, text string, g *Grammar, steps int, random *rand.Rand) {
	t.Helper()
	theirs, err := reference.New([]reference.Stage{{Name: "grammar", Params: host.Params{"gbnf": text}}}, r.theirs, r.Size(), 0)
	require.NoError(t, err, text)
	defer theirs.Close()
	negatesBeyondASCII := strings.Contains(text, `\x85`)
	s, written, row := g.Start(), "", make([]float32, r.Size())
	for range steps {
		mask, err := g.Mask(s)
		require.NoError(t, err)
		theirs.Sample(row)
		pending, _ := unfinished(written)
		var both []host.Token
		for _, record := range theirs.Candidates() {
			got, want := has(mask, record.ID), !math.IsInf(float64(record.Logit), -1)
			if !got && !want {
				continue
			}
			rest, valid := unfinished(pending + g.index.pieces[record.ID])
			whole := valid && rest == ""
			theirFault := want && !valid || got && (negatesBeyondASCII && rest != "" || g.named != nil && !whole)
			if got && want && (g.named == nil || whole) {
				both = append(both, record.ID)
			} else if got != want && !theirFault {
				t.Fatalf("after %q, token %d, %q, is allowed here: %v, and by llama.cpp: %v; the grammar:\n%s", written, record.ID, g.index.pieces[record.ID], got, want, text)
			}
		}
		token := host.Token(-1)
		if both != nil {
			token = pick(random, g, both)
		}
		if token < 0 || r.Flags(token)&host.EndsGeneration != 0 {
			theirs.Reset()
			s, written = g.Start(), ""
			continue
		}
		theirs.Accept(token)
		s, err = g.Accept(s, token)
		require.NoError(t, err)
		written += g.index.pieces[token]
	}
}

func TestTheAllowedSetIsLlamaCpps(t *testing.T) {
	r := newRival(t, testenv.Model(t, resolve.DefaultModel))
	for name, text := range files(t, "testdata/*.gbnf", "../../../shared/grammars/*.gbnf") {
		t.Run(name, func(t *testing.T) {
			text := strings.ReplaceAll(text, "\n", []string{"\n", "\r\n"}[len(name)%2])
			r.walk(t, text, compile(t, GBNF, text, r.Model), 120, rand.New(rand.NewPCG(1, 1)))
		})
	}
}

// randomRule reads a character first in each option, as llama.cpp cannot repeat what may be empty.
func randomRule(random *rand.Rand, depth int) string {
	var options []string
	for range 1 + random.IntN(3) {
		option := []string{`"a"`, `"ab"`, `[a-c]`, `"é"`, `[^a]`, `[b€]`}[random.IntN(6)]
		for range random.IntN(3) {
			if depth > 0 && random.IntN(2) == 0 {
				option += " (" + randomRule(random, depth-1) + ")"
			} else {
				option += []string{" root", " one", " two", ` "b"`}[random.IntN(4)]
			}
			option += []string{"", "", "?", "*", "+", "{2}", "{0,2}", "{1,}"}[random.IntN(8)]
		}
		options = append(options, option)
	}
	return strings.Join(options, " | ")
}

func TestRandomGrammarsAgreeWithLlamaCpp(t *testing.T) {
	r, random := newRival(t, testenv.TinyModel(t, nil)), rand.New(rand.NewPCG(2, 2))
	for range 300 {
		text := fmt.Sprintf("root ::= %s | \"c\"\none ::= %s | \"c\"\ntwo ::= %s | \"b\"", randomRule(random, 1), randomRule(random, 1), randomRule(random, 1))
		r.walk(t, text, compile(t, GBNF, text, r.Model), 7, random) // any longer, and llama.cpp's stacks can grow past counting
	}
}
