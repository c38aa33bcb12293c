package wasm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host"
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
	if !in.module.onDemand {
		if err := in.reserve(ctx, &b.records, len(c.Records())*abi.RecordSize, c.VocabSize()*abi.RecordSize); err != nil {
			return err
		}
		data = b.records.pointer
	}
	if selects := in.module.selects; selects != nil && *selects {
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
	selected, hasSelection := c.Selected()
	header := abi.Array{Data: data, Selected: abi.None}
	if dense {
		header.Size, header.Flags = uint32(c.VocabSize()), abi.FlagDense
		if hasSelection {
			header.Selected = selected
		}
		logits, err := view[float32](in, data, header.Size)
		if err != nil {
			return err
		}
		c.CopyLogits(logits)
	} else {
		header.Size, header.Omitted = uint32(c.Len()-c.Omitted()), uint32(c.Omitted())
		if c.Sorted() {
			header.Flags = abi.FlagSorted
		}
		if hasSelection {
			header.Selected = int32(c.Index(selected))
		}
		if data != 0 {
			records, err := view[host.Record](in, data, header.Size)
			if err != nil {
				return err
			}
			copy(records, c.Records())
		}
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
	if err := checkHeader(header, lent); err != nil || lent.Data == 0 {
		return err
	}
	takeEntries := in.takeRecords
	if lent.Flags&abi.FlagDense != 0 {
		takeEntries = in.takeLogits
	}
	selected, changed, err := takeEntries(header)
	if err != nil {
		return err
	}
	// A selection that was handed in and left alone does not outlive a change.
	if header.Selected == abi.None || changed && header.Selected == lent.Selected {
		in.buffer.candidates.Deselect()
		return nil
	}
	return in.buffer.candidates.Select(selected)
}

func checkHeader(header, lent abi.Array) error {
	switch {
	case lent.Data == 0 && header != lent:
		return errors.New("the header changed while no entries were loaded")
	case header.Data != lent.Data:
		return errors.New("the data pointer changed")
	case header.Flags&^abi.FlagSorted != lent.Flags&^abi.FlagSorted:
		return fmt.Errorf("flags went from %#x to %#x, but only the sorted bit may change", lent.Flags, header.Flags)
	case header.Size > lent.Size:
		return fmt.Errorf("size grew from %d to %d", lent.Size, header.Size)
	case uint64(header.Size)+uint64(header.Omitted) > uint64(lent.Size)+uint64(lent.Omitted):
		return fmt.Errorf("omitted grew from %d to %d, by more than size fell", lent.Omitted, header.Omitted)
	case header.Selected != lent.Selected && header.Selected != abi.None && uint32(header.Selected) >= header.Size:
		return fmt.Errorf("selected is %d, but there are %d entries", header.Selected, header.Size)
	}
	return nil
}

func (in *instance) takeRecords(header abi.Array) (selected host.Token, changed bool, err error) {
	records, err := view[host.Record](in, header.Data, header.Size)
	if err != nil {
		return 0, false, err
	}
	if uint32(header.Selected) < header.Size {
		selected = records[header.Selected].ID
	}
	changed, err = in.buffer.candidates.Replace(records, int(header.Omitted), header.Flags&abi.FlagSorted != 0)
	return selected, changed, err
}

func (in *instance) takeLogits(header abi.Array) (selected host.Token, changed bool, err error) {
	logits, err := view[float32](in, header.Data, header.Size)
	switch {
	case err != nil:
		return 0, false, err
	case header.Omitted != 0:
		return 0, false, errors.New("omitted must stay 0 in the dense layout")
	case header.Flags&abi.FlagSorted != 0 && !slices.IsSortedFunc(logits, func(a, b float32) int { return cmp.Compare(b, a) }):
		return 0, false, errors.New("the logits are marked as sorted, but are not")
	}
	changed, err = in.buffer.candidates.ReplaceLogits(logits)
	return header.Selected, changed, err
}
