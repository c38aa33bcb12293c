package convert_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/testenv"
	"github.com/wasmsample/wasmsample/llama"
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

			model, err := llama.Load(t.Context(), testenv.Model(t, "hf:"+original.Model), llama.Options{})
			require.NoError(t, err)
			defer model.Close()
			tokens, err := model.RawPrompt(original.Text)
			require.NoError(t, err)
			require.Equal(t, original.Tokens, tokens)
			if len(original.ChatTokens) > 0 {
				chat, err := model.ChatPrompt(original.Text)
				require.NoError(t, err)
				assert.Equal(t, original.ChatTokens, chat)
			}

			session, err := model.NewSession(llama.SessionOptions{ContextSize: 256})
			require.NoError(t, err)
			defer session.Close()
			logits, err := session.Decode(t.Context(), tokens)
			require.NoError(t, err)
			var worst float32
			for id, want := range original.Logits {
				worst = max(worst, want-logits[id], logits[id]-want)
			}
			t.Log("greatest difference:", worst)
			assert.Less(t, worst, float32(0.1)) // llama.cpp keeps attention's cache in float16
		})
	}
}
