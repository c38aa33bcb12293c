//go:build llama

package llama_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/internal/preempt"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/internal/vocab/tokenize"
	"github.com/wasmsample/wasmsample/llama"
)

var (
	characters = strings.Split("asltAS 12\n\r\t.,'_:/<>!+é́中，。▁\u00a0😀", "")
	// The user-defined tokens overlap and contain each other, and some are white space.
	controlTexts = []string{"<unk>", "<s>", "</s>", "<|endoftext|>", "<mask>", "<|im_end|>"}
	userTexts    = []string{"<t>", "<t><t>", "t>a", "a<t", "s>", "\n\n", "\n\n\n", "  ", " !", "ll"}
)

// spellBytes writes a text as the file of a byte-level BPE does.
func spellBytes(text string) string {
	var spelt []rune
	for _, b := range []byte(text) {
		r := rune(b)
		switch {
		case b <= ' ':
			r += 256
		case 0x7f <= b && b <= 0xa0:
			r += 256 + 33 - 0x7f
		case b == 0xad:
			r = 256 + 67
		}
		spelt = append(spelt, r)
	}
	return string(spelt)
}

// loadRandomVocab loads a vocabulary whose merges are random, and so cross any boundary. With no pre-tokenizer it
// is SentencePiece.
func loadRandomVocab(tb testing.TB, pre string, more gguf.Metadata) *llama.Model {
	tb.Helper()
	const normal, control, userDefined, oneByte = 1, 3, 4, 6
	var texts, merges []string
	var kinds []int32
	var scores []int32
	random := rand.New(rand.NewPCG(1, uint64(len(pre))))
	add := func(kind int32, added ...string) {
		for _, text := range added {
			if !slices.Contains(texts, text) {
				texts = append(texts, text)
				kinds = append(kinds, kind)
				scores = append(scores, -random.Int32N(50))
			}
		}
	}
	add(control, controlTexts...)
	add(userDefined, userTexts...)
	alphabet := strings.Join(characters, "")
	isByteLevel := !slices.Contains([]string{"", "gemma4", "mmbert"}, pre)
	for b := range 256 {
		if isByteLevel {
			add(normal, spellBytes(string([]byte{byte(b)})))
		} else {
			add(oneByte, fmt.Sprintf("<0x%02X>", b))
		}
	}
	symbols := strings.Split(spellBytes(alphabet), "")
	if !isByteLevel {
		symbols = strings.Split(strings.NewReplacer(" ", "▁", "😀", "").Replace(alphabet), "")
		add(normal, symbols...)
	}
	single := len(symbols)
	for i := range single * single * 2 / 3 {
		among := []int{single, single, len(symbols)}[i%3]
		left, right := symbols[random.IntN(among)], symbols[random.IntN(among)]
		symbols = append(symbols, left+right)
		merges = append(merges, left+" "+right)
		add(normal, left+right)
	}
	metadata := gguf.Metadata{
		"tokenizer.ggml.tokens": texts, "tokenizer.ggml.token_type": kinds, "tokenizer.ggml.scores": scores,
		"tokenizer.ggml.merges": merges, "tokenizer.ggml.pre": pre,
		"tokenizer.ggml.bos_token_id": uint32(1), "tokenizer.ggml.eos_token_id": uint32(2),
	}
	if pre == "" {
		metadata["tokenizer.ggml.model"] = "llama"
	}
	maps.Copy(metadata, more)
	model, err := llama.Load(tb.Context(), testenv.TinyModel(tb, metadata), llama.Options{VocabOnly: true})
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, model.Close()) })
	return model
}

func requireTheTokensOfWholeTexts(t *testing.T, model *llama.Model, count int) {
	t.Helper()
	config := model.TokenizerConfig()
	config.PieceBytes = 1 // every possible cut
	inPieces := tokenize.New(config)
	fragments := slices.Concat(characters, characters, controlTexts, userTexts, []string{"'s", "1211", " the"})
	random := rand.New(rand.NewPCG(3, 4))
	for i := range count {
		text := ""
		for range 1 + random.IntN(24) {
			text += fragments[random.IntN(len(fragments))]
		}
		special := i%3 != 0
		got, err := inPieces.Tokenize(t.Context(), text, special, tokenize.NoLimit)
		require.NoError(t, err)
		require.Equal(t, config.Whole(text, special), got, "%q, special: %t", text, special)
		got, err = model.RawPrompt(text)
		require.NoError(t, err)
		require.Equal(t, model.WholePrompt(text), got, "%q", text)
	}
}

func TestPiecesGiveTheTokensOfTheWholeText(t *testing.T) {
	t.Run("published", func(t *testing.T) {
		model := load(t, testenv.Model(t, resolve.DefaultModel), llama.Options{VocabOnly: true})
		requireTheTokensOfWholeTexts(t, model, 1000)
	})
	for _, pre := range strings.Fields("default gpt-2 llama3 qwen2 qwen35 smollm falcon deepseek-coder deepseek-v3 " +
		"tekken gpt-4o bloom chameleon kimi-k2 superbpe exaone-moe afmoe tiny_aya laguna soprano zonos3 mmbert") {
		t.Run(pre, func(t *testing.T) { requireTheTokensOfWholeTexts(t, loadRandomVocab(t, pre, nil), 60) })
	}
	for name, vocab := range map[string]struct {
		pre  string
		more gguf.Metadata
	}{
		"SentencePiece":   {},
		"no space prefix": {more: gguf.Metadata{"tokenizer.ggml.add_space_prefix": false}},
		"only EOS": {
			more: gguf.Metadata{"tokenizer.ggml.add_eos_token": true, "tokenizer.ggml.add_bos_token": false},
		},
		"rstrip":      {more: gguf.Metadata{"general.name": "phi-3", "tokenizer.ggml.add_eos_token": true}},
		"lstrip":      {pre: "jina-v2-code"},
		"gemma4":      {pre: "gemma4", more: gguf.Metadata{"tokenizer.ggml.model": "gemma4"}},
		"first space": {pre: "gemma4", more: gguf.Metadata{"tokenizer.ggml.metaspace.prepend_scheme": "first"}},
		"WordPiece": {pre: "gpt-2", more: gguf.Metadata{
			"tokenizer.ggml.model": "bert", "tokenizer.ggml.add_bos_token": false,
			"tokenizer.ggml.unknown_token_id": uint32(0), "tokenizer.ggml.seperator_token_id": uint32(2),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			requireTheTokensOfWholeTexts(t, loadRandomVocab(t, vocab.pre, vocab.more), 1000)
		})
	}
}

func FuzzPieces(f *testing.F) {
	var configs []tokenize.Config
	for _, pre := range []string{"", "llama3", "jina-v2-code"} {
		config := loadRandomVocab(f, pre, nil).TokenizerConfig()
		config.PieceBytes = 1
		configs = append(configs, config)
	}
	f.Add("it's 12, <t><t>a<t \n\n\n <mask>中。", true)
	f.Fuzz(func(t *testing.T, text string, special bool) {
		if !utf8.ValidString(text) {
			t.Skip("the tokenizer takes only UTF-8")
		}
		for _, config := range configs {
			got, err := tokenize.New(config).Tokenize(t.Context(), text, special, tokenize.NoLimit)
			require.NoError(t, err)
			require.Equal(t, config.Whole(text, special), got)
		}
	})
}

func TestARunThatTakesQuadraticTimeIsRefused(t *testing.T) {
	for pre, character := range map[string]string{"superbpe": "7", "tekken-num3": "7", "deepseek-llm": "\v"} {
		model := loadRandomVocab(t, pre, nil)
		_, err := model.RawPromptWithin(t.Context(), strings.Repeat(character, 1024), 1<<20)
		require.NoError(t, err)
		_, err = model.RawPromptWithin(t.Context(), strings.Repeat(character, 1025), 1<<20)
		require.ErrorContains(t, err, "in a row")
	}
}

func TestALongTextIsRefusedAfterAFewSmallCalls(t *testing.T) {
	for pre, units := range map[string][]string{
		"":       {"<|im_end|>a", "<t>z", "😀", "z z"},
		"smollm": {"<|im_end|>a", "<t>1", "z z", "9,", "字，"},
	} {
		config := loadRandomVocab(t, pre, nil).TokenizerConfig()
		whole, bytes := config.Whole, 0
		config.Whole = func(text string, special bool) []host.Token {
			bytes += len(text)
			return whole(text, special)
		}
		for _, unit := range units {
			bytes = 0
			_, err := tokenize.New(config).Tokenize(t.Context(), strings.Repeat(unit, 100_000), true, 100)
			require.ErrorIs(t, err, tokenize.ErrTooManyTokens, unit)
			assert.Less(t, bytes, 10_000, unit)
		}
	}
}

func TestTokenizingStopsBetweenPieces(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	pieces := 0
	ctx = preempt.With(ctx, func() error {
		pieces++
		if pieces == 3 {
			cancel()
		}
		return nil
	})
	_, err := loadRandomVocab(t, "qwen2", nil).RawPromptWithin(ctx, strings.Repeat("z z", 100_000), 1<<20)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, 3, pieces)
}

// This pre-tokenizer runs on std::regex, whose recursion would overflow a thread's stack.
func TestAnEnormousWord(t *testing.T) {
	model := loadRandomVocab(t, "tekken", nil)
	word := strings.Repeat("z", tokenize.MaxPieceBytes)
	prompt, err := model.RawPromptWithin(t.Context(), word, 1<<20)
	require.NoError(t, err)
	assert.Len(t, prompt, 1+len(word))

	_, err = model.RawPromptWithin(t.Context(), word+"z", 1<<20)
	require.ErrorContains(t, err, "no end of a word")
	prompt, err = model.RawPrompt(word + "z")
	require.NoError(t, err)
	assert.Len(t, prompt, 2+len(word))
}
