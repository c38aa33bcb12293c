//go:build llama

package llama

import (
	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/vocab/tokenize"
)

func (m *Model) TokenizerConfig() tokenize.Config {
	return m.vocab.Config(m.tokenizerNames())
}

func (m *Model) WholePrompt(text string) []host.Token { return m.vocab.TokenizeWhole(text, true, true) }
