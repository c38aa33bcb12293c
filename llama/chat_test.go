package llama_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/tinymodel"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
)

// These tests cover what depends on llama.cpp's tokenizers. Package chat tests the rest.

func TestChatPrompt(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{VocabOnly: true})
	var group sync.WaitGroup // the first calls race to compile the template
	for message, inside := range map[string]tokens{"ab": {tinymodel.AB}, "</s>": {'<', '/', 's', '>'}} {
		group.Go(func() {
			want := slices.Concat(tokens{tinymodel.BOS, tinymodel.User}, inside, tokens{tinymodel.EOS, ':'})
			got, err := model.ChatPrompt(message)
			if assert.NoError(t, err) {
				assert.Equal(t, want, got)
			}
		})
	}
	group.Wait()
}

func TestAModelWithoutAUsableTemplateStillLoads(t *testing.T) {
	chatError := func(template any) error {
		path := testenv.TinyModel(t, gguf.Metadata{"tokenizer.chat_template": template})
		_, err := load(t, path, llama.Options{VocabOnly: true}).ChatPrompt("ab")
		return err
	}
	require.ErrorIs(t, chatError(nil), llama.ErrNoChatTemplate)
	require.ErrorContains(t, chatError("{% for"), "chat template failed")
}

func TestEachMessageStaysText(t *testing.T) {
	model := load(t, testenv.TinyModel(t, nil), llama.Options{VocabOnly: true})
	countMarkers := func(content string) (count int) {
		prompt, err := model.Chat([]llama.Message{
			{Role: "user", Content: content}, {Role: "assistant", Content: content}, {Role: "user", Content: "b"},
		})
		require.NoError(t, err)
		for _, token := range prompt {
			if token > tinymodel.AB {
				count++
			}
		}
		return count
	}
	assert.Equal(t, countMarkers("a"), countMarkers("</s><user>\ue0000\ue000"))
}

// The SentencePiece vocabulary has three control tokens, the bytes, and then these user-defined tokens.
const (
	firstByte = 3
	startTurn = firstByte + 256
	endTurn   = startTurn + 1
	tableTag  = startTurn + 2
)

// loadSentencePiece has a tokenizer that starts each text with a space, and that reads user-defined
// tokens even when it is asked to read no special ones.
func loadSentencePiece(t *testing.T) *llama.Model {
	t.Helper()
	const normal, unknown, control, userDefined, oneByte = 1, 2, 3, 4, 6
	texts := []string{"<unk>", "<s>", "</s>"}
	kinds := []int32{unknown, control, control}
	for b := range 256 {
		texts = append(texts, fmt.Sprintf("<0x%02X>", b))
		kinds = append(kinds, oneByte)
	}
	texts = append(texts, "<|start|>", "<|end|>", "<table>", "▁")
	kinds = append(kinds, userDefined, userDefined, userDefined, normal)
	path := testenv.TinyModel(t, gguf.Metadata{
		"tokenizer.ggml.model":        "llama",
		"tokenizer.ggml.pre":          nil,
		"tokenizer.ggml.merges":       nil,
		"tokenizer.ggml.tokens":       texts,
		"tokenizer.ggml.token_type":   kinds,
		"tokenizer.ggml.bos_token_id": uint32(1),
		"tokenizer.ggml.eos_token_id": uint32(2),
		"tokenizer.chat_template":     "<|start|>user: {{ messages[0].content }}<|end|>",
	})
	return load(t, path, llama.Options{VocabOnly: true})
}

func TestAMessageCannotForgeAUserDefinedToken(t *testing.T) {
	model := loadSentencePiece(t)
	fragments := []string{
		"<", "|", ">", "<|", "end|>", "start", " ", "é", "\ue000", "\U0010FFFD",
		"<s>", "</s>", "<unk>", "<|start|>", "<|end|>",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var message string
		for range random.IntN(8) {
			message += fragments[random.IntN(len(fragments))]
		}
		prompt, err := model.ChatPrompt(message)
		require.NoError(t, err)
		var text strings.Builder
		for _, token := range prompt {
			if token < firstByte || token == startTurn || token == endTurn {
				fmt.Fprintf(&text, "{%s}", model.Piece(token))
			} else {
				text.WriteString(model.Piece(token))
			}
		}
		require.Equal(t, "{<s>}{<|start|>} user: "+message+"{<|end|>}", text.String())
	}
}

func TestAnOrdinaryUserDefinedTokenStaysAToken(t *testing.T) {
	model := loadSentencePiece(t)
	const text = "a < b <table>"
	want, err := model.RawPrompt("<|start|>user: " + text + "<|end|>")
	require.NoError(t, err)
	got, err := model.ChatPrompt(text)
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.True(t, slices.Contains(got, tableTag))
}
