package convert_test

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

// The files in testdata are what transformers computes; scripts/original_logits.py writes them.
func TestConvertedModelsMatchTheOriginals(t *testing.T) {
	for _, name := range []string{"SmolLM2-135M-Instruct", "gpt2"} {
		t.Run(name, func(t *testing.T) {
			var original struct {
				Model, Text string
				Tokens      []host.Token
				ChatTokens  []host.Token `json:"chat_tokens"`
				Logits      map[host.Token]float32
			}
			text, err := os.ReadFile("testdata/" + name + ".json")
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(text, &original))
			require.NotEmpty(t, original.Logits)

			model := load(t, testenv.Model(t, "hf:"+original.Model+":F32"))
			tokens, err := model.RawPrompt(original.Text)
			require.NoError(t, err)
			require.Equal(t, original.Tokens, tokens)
			if len(original.ChatTokens) > 0 {
				chat, err := model.ChatPrompt(original.Text)
				require.NoError(t, err)
				assert.Equal(t, original.ChatTokens, chat)
			}

			logits := logitsAfter(t, model, tokens...)
			var worst float32
			for id, want := range original.Logits {
				worst = max(worst, want-logits[id], logits[id]-want)
			}
			t.Log("greatest difference:", worst)
			assert.Less(t, worst, float32(0.1)) // llama.cpp keeps attention's cache in float16

			quantised := load(t, testenv.Model(t, "hf:"+original.Model))
			divergence := klDivergence(logits, logitsAfter(t, quantised, tokens...))
			t.Log("KL divergence of the default type:", divergence)
			assert.Positive(t, divergence)
			assert.Less(t, divergence, 0.02)
		})
	}
}

func klDivergence(exact, rounded []float32) (divergence float64) {
	q := softmax(rounded)
	for i, p := range softmax(exact) {
		divergence += p * math.Log(p/q[i])
	}
	return divergence
}

func softmax(logits []float32) []float64 {
	p := make([]float64, len(logits))
	top := slices.Max(logits)
	var sum float64
	for i, logit := range logits {
		p[i] = math.Exp(float64(logit - top))
		sum += p[i]
	}
	for i := range p {
		p[i] /= sum
	}
	return p
}
