package wasm

import (
	"math"

	"github.com/tetratelabs/wazero/api"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
)

// param looks up the name that the first two arguments locate.
func (in *instance) param(s stack) (value any, found bool, err error) {
	name, err := chargedBytes(in, s.u32(0), s.u32(1))
	if err != nil || len(name) > contract.MaxMessageBytes {
		return nil, false, err
	}
	value, found = params.Lookup(in.params, string(name))
	return value, found, nil
}

func paramNumber(in *instance, s stack) error {
	value, _, err := in.param(s)
	if err != nil {
		return err
	}
	number := math.NaN()
	switch v := value.(type) {
	case float64:
		number = v
	case []any:
		number = float64(len(v))
	case bool:
		number = 0
		if v {
			number = 1
		}
	}
	s[0] = api.EncodeF64(number)
	return nil
}

func paramText(in *instance, s stack) error {
	value, found, err := in.param(s)
	if err != nil {
		return err
	}
	if !found {
		s.returnInt(abi.None)
		return nil
	}
	text, isText := value.(string)
	if !isText {
		text = params.JSON(value)
		if err := in.charge(100 * int64(len(text))); err != nil {
			return err
		}
	}
	return returnText(in, s, text, s.u32(2), s.u32(3))
}
