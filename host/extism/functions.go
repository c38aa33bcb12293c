package extism

import (
	"context"
	"errors"

	sdk "github.com/extism/go-sdk"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host"
)

// hostFunctions are in the module extism:host/user. Each value is an i64, which is all that most PDKs can pass.
var hostFunctions = []sdk.HostFunction{
	function("random_u32", 0, func(in *instance, _ *sdk.CurrentPlugin, _ int64) (int64, error) {
		if !in.stage.mayDraw {
			return 0, errors.New("random_u32 may be called only within sampler_apply or sampler_accept")
		}
		return int64(in.stage.random.Uint32()), nil
	}),
	function("vocab_size", 0, func(in *instance, _ *sdk.CurrentPlugin, _ int64) (int64, error) {
		if size := max(in.stage.rowSize, in.stage.env.Tokens()); size > 0 {
			return int64(size), nil
		}
		in.lackedVocab = true
		return abi.None, nil
	}),
	function("token_flags", 1, func(in *instance, _ *sdk.CurrentPlugin, id int64) (int64, error) {
		if !in.hasToken(id) {
			return abi.None, nil
		}
		return int64(in.stage.env.Vocab.Flags(host.Token(id))), nil
	}),
	function("token_piece", 1, func(in *instance, p *sdk.CurrentPlugin, id int64) (int64, error) {
		if !in.hasToken(id) {
			return 0, nil
		}
		offset, err := p.WriteString(in.stage.env.Vocab.Piece(host.Token(id)))
		return int64(offset), err
	}),
}

// hasToken reports whether the vocabulary has a token. It records a missing vocabulary, to explain
// the error if the guest then fails.
func (in *instance) hasToken(id int64) bool {
	vocab := in.stage.env.Vocab
	in.lackedVocab = in.lackedVocab || vocab == nil
	return vocab != nil && id >= 0 && id < int64(vocab.Size())
}

type functionBody func(in *instance, p *sdk.CurrentPlugin, argument int64) (int64, error)

// function makes a host function with no argument or one.
func function(name string, arguments int, run functionBody) sdk.HostFunction {
	i64 := []sdk.ValueType{sdk.ValueTypeI64}
	return sdk.NewHostFunctionWithStack(name, func(ctx context.Context, p *sdk.CurrentPlugin, stack []uint64) {
		result, err := run(ctx.Value(instanceKey{}).(*instance), p, int64(stack[0]))
		if err != nil {
			panic(err) // which is how wazero ends a call
		}
		stack[0] = uint64(result)
	}, i64[:arguments], i64)
}
