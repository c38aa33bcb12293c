//go:build llama

package llama

import (
	"slices"

	"github.com/wasmsample/wasmsample/host"
)

// canRepeat reports whether to keep to repeatable shapes when asked. On a GPU, and with recurrent state,
// llama.cpp chooses among more kernels by the batch's size, so those shapes would only cost time.
func (m *Model) canRepeat() bool { return len(m.placement.gpus) == 0 && !m.hasRecurrentState }

// CheckRepeatable reports whether repeatable parts give the same logits in a full batch as in small ones. That
// depends on the type of the weights and on the CPU, so it decodes to find out. It leaves sequence 0 empty.
func (b *Batcher) CheckRepeatable() (bool, error) {
	if b.order == nil {
		return false, nil
	}
	text := make([]host.Token, b.Size(true))
	for i := range text {
		text[i] = host.Token(i * b.decoder.model.Size() / len(text))
	}
	defer b.Truncate(0, 0)
	want, err := b.decodeAgain(text, len(text))
	if err != nil {
		return false, err
	}
	got, err := b.decodeAgain(text, 3, 2, 1) // llama.cpp has other kernels for so few tokens
	if err != nil {
		return false, err
	}
	return slices.Equal(got, want), nil
}

// decodeAgain decodes the end of a text in sequence 0, in batches of the given sizes, and returns the last row.
func (b *Batcher) decodeAgain(text []host.Token, sizes ...int) ([]float32, error) {
	start := len(text)
	for _, size := range sizes {
		start -= size
	}
	b.Truncate(0, start)
	rows := [][]float32{make([]float32, b.decoder.model.Size())}
	for _, size := range sizes {
		if err := b.Decode([]Part{{Tokens: text[start : start+size], Rows: rows, Repeatable: true}}); err != nil {
			return nil, err
		}
		start += size
	}
	return rows[0], nil
}
