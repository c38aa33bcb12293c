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
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
	"github.com/wasmsample/wasmsample/internal/sandbox/meter"
)

// A hostFunction reads its arguments from the stack, and leaves any result in its first slot.
type hostFunction func(in *instance, s stack) error

type stack []uint64

func (s stack) u32(i int) uint32  { return api.DecodeU32(s[i]) }
func (s stack) i32(i int) int32   { return api.DecodeI32(s[i]) } //nolint:unparam // indexed like its siblings
func (s stack) f32(i int) float32 { return api.DecodeF32(s[i]) }
func (s stack) returnInt(n int)   { s[0] = api.EncodeI32(int32(n)) }

type hostImport struct {
	signature
	run hostFunction
}

// importFuel is charged for any call to the host, besides what its work costs.
const importFuel = 200

// maxTokenizeBytes is low because a tokenizer cannot be interrupted, and may not be linear.
const maxTokenizeBytes = 4 << 10

var imports = map[string]hostImport{
	"load":       {signature{types{i32, i32}, nil}, load},
	"max_logit":  {signature{nil, types{f32}}, query(maxLogit, glance)},
	"logit":      {signature{types{i32}, types{f32}}, query(logit, glance)},
	"stats":      {signature{types{i32}, nil}, query(stats, pass)},
	"peek_top":   {signature{types{i32, i32}, types{i32}}, query(peekTop, ranking)},
	"softmax":    {signature{}, operation(softmax, pass)},
	"sort":       {signature{}, operation(sortCandidates, sorting)},
	"keep_above": {signature{types{f32}, nil}, operation(keepAbove, glance)},
	"keep_top":   {signature{types{i32}, nil}, operation(keepTop, ranking)},
	"mask_below": {signature{types{f32}, nil}, operation(maskBelow, pass)},
	"ban_below":  {signature{types{f32}, nil}, operation(banBelow, pass)},
	"bias":       {signature{types{i32, f32}, nil}, operation(bias, glance)},
	"mask":       {signature{types{i32}, nil}, operation(mask, pass)},
	"select":     {signature{types{i32}, nil}, operation(selectToken, glance)},

	"random_u32":   {signature{nil, types{i32}}, randomU32},
	"rewind":       {signature{types{i32}, nil}, rewind},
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

var importsByModule = map[string]map[string]hostImport{
	abi.ImportModule:   imports,
	wasiModule:         wasiImports,
	meter.ImportModule: {meter.ImportRefuel: {run: func(in *instance, _ stack) error { return in.refuel() }}},
}

// provideImports links the functions that a module imports, and refuses any other by name.
func provideImports(ctx context.Context, runtime wazero.Runtime, compiled wazero.CompiledModule) error {
	builders := map[string]wazero.HostModuleBuilder{}
	for _, function := range compiled.ImportedFunctions() {
		module, name, _ := function.Import()
		switch provided, ok := importsByModule[module][name]; {
		case !ok:
			return fmt.Errorf("it imports %.100q, which is not part of the ABI", module+"."+name)
		case signatureOf(function).String() != provided.String():
			return fmt.Errorf("import %s is %v, but must be %v", name, signatureOf(function), provided.signature)
		default:
			if builders[module] == nil {
				builders[module] = runtime.NewHostModuleBuilder(module)
			}
			builders[module].NewFunctionBuilder().WithGoFunction(provided.bind(module, name), provided.params, provided.results).Export(name)
		}
	}
	for _, builder := range builders {
		if _, err := builder.Instantiate(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (h hostImport) bind(module, name string) api.GoFunc {
	return func(ctx context.Context, s []uint64) {
		in := ctx.Value(instanceKey{}).(*instance)
		var err error
		if module != meter.ImportModule {
			err = in.charge(importFuel)
		}
		if err == nil {
			err = h.run(in, s)
		}
		if err == nil {
			return
		}
		if _, over := errors.AsType[*overLimit](err); over {
			panic(&stop{err, OverLimit})
		}
		panic(&stop{fmt.Errorf("import %s: %w", name, err), BadAnswer})
	}
}

func randomU32(in *instance, s stack) error {
	if !in.mayDraw {
		return errors.New("it may be called only within sampler_apply or sampler_accept")
	}
	s[0] = api.EncodeU32(in.sequence.random.Uint32())
	return nil
}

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
		if err := in.charge(100 * int64(len(text))); err != nil {
			return err
		}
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
	if err := in.charge(int64(len(text))); err != nil {
		return err
	}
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
	if len(text) > maxTokenizeBytes {
		return fmt.Errorf("the text of %d bytes is over the limit of %d", len(text), maxTokenizeBytes)
	}
	if err := in.charge(10_000 + 2000*int64(len(text))); err != nil {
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
	name, err := in.line(s)
	if err != nil || in.sequence == nil {
		return err
	}
	ctx, value := in.context.Context, api.DecodeF64(s[2])
	host.Gauge(ctx, in.secrets.Censor(string(name)), value)
	if in.mayLog(ctx, slog.LevelDebug, name) {
		in.env.Logger.DebugContext(ctx, "plugin gauge", "plugin", in.module.name, "name", in.shown(name), "value", value)
	}
	return nil
}

// line returns as much as will be shown of the text that the first two arguments locate.
func (in *instance) line(s stack) ([]byte, error) {
	text, err := view[byte](in, s.u32(0), s.u32(1))
	if err != nil {
		return nil, err
	}
	text = text[:min(len(text), contract.MaxMessageBytes)]
	return text, in.charge(1000 + 20*int64(len(text)))
}

func logLine(in *instance, s stack) error {
	text, err := in.line(s)
	if err == nil {
		in.log(in.context.Context, slog.LevelInfo, text)
	}
	return err
}

func setMessage(in *instance, s stack) error {
	text, err := in.line(s)
	in.message = contract.Printable(text)
	return err
}
