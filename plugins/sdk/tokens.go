package sdk

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/wasmsample/wasmsample/abi"
)

// Tokens is a parameter that lists token ids and texts. A text stands for each token that contains
// it, and "<eos>" for each that ends generation.
type Tokens struct {
	ids   []int32
	texts [][]byte
	piece []byte // scratch
}

func (t *Tokens) read(name string) error {
	for i := range int(hostParamNumber(name)) {
		item := name + "." + strconv.Itoa(i)
		id := hostParamNumber(item) // NaN for a text
		switch {
		case id < 0 || id > math.MaxInt32 || VocabSize() > 0 && id >= float64(VocabSize()):
			return errors.New(`parameter "` + item + `" is outside the vocabulary`)
		case !math.IsNaN(id):
			t.ids = append(t.ids, int32(id))
		case paramText(item) == "":
			return errors.New(`parameter "` + item + `" is empty`)
		case hostTokenPiece(0, nil, 0) == abi.None: // the host has no model, and adds that to the error
			return errors.New(`parameter "` + name + `" lists a text`)
		default:
			t.texts = append(t.texts, []byte(paramText(item)))
		}
	}
	return nil
}

// Has reports whether a token of the vocabulary is listed.
func (t *Tokens) Has(id int32) bool {
	if slices.Contains(t.ids, id) {
		return true
	}
	if len(t.texts) == 0 {
		return false
	}
	t.piece, _ = AppendPiece(t.piece[:0], id)
	return slices.ContainsFunc(t.texts, func(text []byte) bool {
		if bytes.Contains(t.piece, text) {
			return true
		}
		return string(text) == "<eos>" && hostTokenFlags(id)&abi.TokenEndsGeneration != 0
	})
}
