package wasm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/params"
)

// A hostFunction reads its arguments from the stack, and leaves any result in its first slot.
type hostFunction func(in *instance, s stack) error

type stack []uint64

func (s stack) u32(i int) uint32  { return api.DecodeU32(s[i]) }
func (s stack) i32(i int) int32   { return api.DecodeI32(s[i]) } //nolint:unparam // indexed like its siblings
func (s stack) f32(i int) float32 { return api.DecodeF32(s[i]) }
func (s stack) returnInt(n int)   { s[0] = api.EncodeI32(int32(n)) }

var imports = map[string]struct {
	signature
	run hostFunction
}{
	"load":       {signature{types{i32, i32}, nil}, load},
	"max_logit":  {signature{nil, types{f32}}, operation(maxLogit)},
	"stats":      {signature{types{i32}, nil}, operation(stats)},
	"peek_top":   {signature{types{i32, i32}, types{i32}}, operation(peekTop)},
	"softmax":    {signature{}, operation(softmax)},
	"sort":       {signature{}, operation(sortCandidates)},
	"keep_above": {signature{types{f32}, nil}, operation(keepAbove)},
	"keep_top":   {signature{types{i32}, nil}, operation(keepTop)},
	"bias":       {signature{types{i32, f32}, nil}, operation(bias)},
	"mask":       {signature{types{i32}, nil}, operation(mask)},
	"select":     {signature{types{i32}, nil}, operation(selectToken)},

	"random_u32":   {signature{nil, types{i32}}, randomU32},
	"param_number": {signature{types{i32, i32}, types{f64}}, paramNumber},
	"param_text":   {signature{types{i32, i32, i32, i32}, types{i32}}, paramText},
	"vocab_size":   {signature{nil, types{i32}}, vocabSize},
	"context_size": {signature{nil, types{i32}}, contextSize},
	"token_flags":  {signature{types{i32}, types{i32}}, tokenFlags},
	"token_piece":  {signature{types{i32, i32, i32}, types{i32}}, tokenPiece},
	"tokenize":     {signature{types{i32, i32, i32, i32, i32}, types{i32}}, tokenize},
	"gauge":        {signature{types{i32, i32, f64}, nil}, gauge},
	"log":          {signature{types{i32, i32}, nil}, logLine},
	"error":        {signature{types{i32, i32}, nil}, setMessage},
}

// A refusal is an import's error. It travels as a panic, which is how wazero stops a guest.
type refusal struct{ error }

func provideImports(ctx context.Context, runtime wazero.Runtime) error {
	builder := runtime.NewHostModuleBuilder(abi.ImportModule)
	for name, function := range imports {
		builder.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(func(ctx context.Context, guest api.Module, s []uint64) {
			in := ctx.Value(instanceKey{}).(*instance)
			if in.memory == nil { // a start function runs before instantiation returns
				in.memory = guest.Memory()
			}
			if err := function.run(in, s); err != nil {
				panic(&refusal{fmt.Errorf("import %s: %w", name, err)})
			}
		}), function.params, function.results).Export(name)
	}
	_, err := builder.Instantiate(ctx)
	return err
}

func randomU32(in *instance, s stack) error {
	if !in.mayDraw {
		return errors.New("it may be called only within sampler_apply or sampler_accept")
	}
	s[0] = api.EncodeU32(in.random.Uint32())
	return nil
}

// param looks up the name that the first two arguments locate.
func (in *instance) param(s stack) (value any, found bool, err error) {
	name, err := view[byte](in, s.u32(0), s.u32(1))
	if err != nil {
		return nil, false, err
	}
	value, found = params.Lookup(in.params, string(name))
	return value, found, nil
}

func paramNumber(in *instance, s stack) error {
	value, _, err := in.param(s)
	number := math.NaN()
	switch v := value.(type) {
	case float64:
		number = v
	case []any:
		number = float64(len(v))
	case bool:
		if number = 0; v {
			number = 1
		}
	}
	s[0] = api.EncodeF64(number)
	return err
}

func paramText(in *instance, s stack) error {
	value, found, err := in.param(s)
	if !found {
		s.returnInt(abi.None)
		return err
	}
	text, isText := value.(string)
	if !isText {
		text = params.JSON(value)
	}
	return returnText(in, s, text, s.u32(2), s.u32(3))
}

// result returns a length, and the guest's buffer to fill if it is long enough or else nil.
func result[T any](in *instance, s stack, length int, pointer, capacity uint32) ([]T, error) {
	buffer, err := view[T](in, pointer, capacity)
	s.returnInt(length)
	if length > len(buffer) {
		return nil, err
	}
	return buffer, nil
}

func returnText(in *instance, s stack, text string, pointer, capacity uint32) error {
	buffer, err := result[byte](in, s, len(text), pointer, capacity)
	copy(buffer, text)
	return err
}

func (in *instance) tokens() int {
	if c := in.buffer.candidates; c != nil {
		return c.VocabSize()
	}
	return in.env.Tokens()
}

func (in *instance) returnSize(s stack, size int) error {
	if size <= 0 {
		size, in.missedVocab = abi.None, true
	}
	s.returnInt(size)
	return nil
}

func vocabSize(in *instance, s stack) error   { return in.returnSize(s, in.tokens()) }
func contextSize(in *instance, s stack) error { return in.returnSize(s, in.env.ContextSize) }

// vocab returns nil if there is none, and notes that in case the guest then fails.
func (in *instance) vocab() host.Vocab {
	in.missedVocab = in.missedVocab || in.env.Vocab == nil
	return in.env.Vocab
}

func tokenFlags(in *instance, s stack) error {
	switch id, vocab := s.i32(0), in.vocab(); {
	case vocab != nil && id >= 0 && int(id) < vocab.Size():
		s.returnInt(int(vocab.Flags(id)))
	case id >= 0 && int(id) < in.tokens():
		s.returnInt(0)
	default:
		s.returnInt(abi.None)
	}
	return nil
}

func tokenPiece(in *instance, s stack) error {
	id, vocab := s.i32(0), in.vocab()
	if vocab == nil || id < 0 || int(id) >= vocab.Size() {
		s.returnInt(abi.None)
		return nil
	}
	return returnText(in, s, vocab.Piece(id), s.u32(1), s.u32(2))
}

func tokenize(in *instance, s stack) error {
	text, err := view[byte](in, s.u32(0), s.u32(1))
	if err != nil {
		return err
	}
	special, err := boolean("special", s.u32(2))
	if err != nil || in.vocab() == nil {
		s.returnInt(abi.None)
		return err
	}
	tokens, err := in.env.Vocab.Tokenize(string(text), special)
	if err != nil {
		return err
	}
	buffer, err := result[host.Token](in, s, len(tokens), s.u32(3), s.u32(4))
	copy(buffer, tokens)
	return err
}

func boolean(name string, value uint32) (bool, error) {
	if value > 1 {
		return false, fmt.Errorf("%s is %d, but must be 0 or 1", name, int32(value))
	}
	return value == 1, nil
}

func gauge(in *instance, s stack) error {
	name, err := view[byte](in, s.u32(0), s.u32(1))
	if ctx := in.context.Context; err == nil && in.logs(ctx, slog.LevelDebug) {
		in.env.Logger.DebugContext(ctx, "plugin gauge", "plugin", in.module.name, "name", printable(name), "value", api.DecodeF64(s[2]))
	}
	return err
}

func logLine(in *instance, s stack) error {
	text, err := view[byte](in, s.u32(0), s.u32(1))
	if err == nil {
		in.log(in.context.Context, slog.LevelInfo, text)
	}
	return err
}

func setMessage(in *instance, s stack) error {
	text, err := view[byte](in, s.u32(0), s.u32(1))
	in.message = printable(text)
	return err
}
