package wasm

import (
	"context"
	"errors"
	"fmt"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
)

// buffer is the host's side of the shared token-data buffer.
type buffer struct {
	header, records allocation
	// candidates are set only during sampler_apply.
	candidates *host.Candidates
	// lent is the header as the host wrote it, kept out of the guest's reach.
	lent abi.Array
}

// applyTo lends the candidates to the guest, runs it, and takes them back.
func (in *instance) applyTo(ctx context.Context, c *host.Candidates) error {
	b := &in.buffer
	if err := in.reserve(ctx, &b.header, abi.ArraySize, abi.ArraySize); err != nil {
		return err
	}
	var data uint32
	if !in.module.about.OnDemand {
		if err := in.reserve(ctx, &b.records, len(c.Records())*abi.RecordSize, c.VocabSize()*abi.RecordSize); err != nil {
			return err
		}
		data = b.records.pointer
	}
	if in.module.about.Chooses() {
		c.Deselect()
	}

	b.candidates, in.mayDraw = c, true
	defer func() { b.candidates, in.mayDraw = nil, false }()
	if err := in.lend(data, false); err != nil {
		return in.fail(in.apply.name, BadAnswer, err)
	}
	if err := in.callForStatus(ctx, in.apply, b.header.pointer); err != nil {
		return err
	}
	if err := in.takeBack(); err != nil {
		return in.fail(in.apply.name, BadAnswer, fmt.Errorf("bad answer: %w", err))
	}
	return nil
}

// lend writes the header, and the entries too unless data is 0.
func (in *instance) lend(data uint32, dense bool) error {
	b, c := &in.buffer, in.buffer.candidates
	var header abi.Array
	if dense {
		header = contract.DenseHeader(c, data)
		logits, err := view[float32](in, data, header.Size)
		if err != nil {
			return err
		}
		c.CopyLogits(logits)
	} else if header = contract.Header(c, data); data != 0 {
		records, err := view[host.Record](in, data, header.Size)
		if err != nil {
			return err
		}
		copy(records, c.Records())
	}
	shared, err := view[abi.Array](in, b.header.pointer, 1)
	if err == nil {
		shared[0], b.lent = header, header
	}
	return err
}

// takeBack checks what the guest did to the buffer, and does the same to the candidates.
func (in *instance) takeBack() error {
	shared, err := view[abi.Array](in, in.buffer.header.pointer, 1)
	if err != nil {
		return err
	}
	header, lent := shared[0], in.buffer.lent
	if lent.Data == 0 {
		if header != lent {
			return errors.New("the header changed while no entries were loaded")
		}
		return nil
	}
	if err := contract.CheckHeader(header, lent); err != nil {
		return err
	}
	if lent.Flags&abi.FlagDense != 0 {
		logits, err := view[float32](in, header.Data, header.Size)
		if err != nil {
			return err
		}
		return contract.TakeLogits(in.buffer.candidates, header, lent, logits)
	}
	records, err := view[host.Record](in, header.Data, header.Size)
	if err != nil {
		return err
	}
	return contract.TakeRecords(in.buffer.candidates, header, lent, records)
}
