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
	// llama.cpp has other kernels for few tokens, and in the last layer for few rows.
	const manyRows = 16
	want, err := b.decodeRepeatably(text, manyRows)
	if err != nil {
		return false, err
	}
	start := b.Truncate(0, len(text)-(3+2+1))
	for _, size := range []int{3, 2, 1} {
		end := start + size
		got, err := b.decodeRepeatably(text[start:end], 1)
		if err != nil {
			return false, err
		}
		rowsAfter := len(text) - end
		if !slices.Equal(got[0], want[manyRows-1-rowsAfter]) {
			return false, nil
		}
		start = end
	}
	return true, nil
}

// decodeRepeatably adds tokens to sequence 0, and returns the rows of the last few.
func (b *Batcher) decodeRepeatably(tokens []host.Token, rowCount int) ([][]float32, error) {
	rows := make([][]float32, rowCount)
	for i := range rows {
		rows[i] = make([]float32, b.decoder.model.Size())
	}
	err := b.Decode([]Part{{Tokens: tokens, Rows: rows, Repeatable: true}})
	return rows, err
}
