package contract

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host"
)

// Header describes the candidates as records at data.
func Header(c *host.Candidates, data uint32) abi.Array {
	header := abi.Array{Data: data, Size: uint32(c.Len() - c.Omitted()), Selected: abi.None, Omitted: uint32(c.Omitted())}
	if c.Sorted() {
		header.Flags = abi.FlagSorted
	}
	if selected, ok := c.Selected(); ok {
		header.Selected = int32(c.Index(selected))
	}
	return header
}

// DenseHeader describes them as logits at data.
func DenseHeader(c *host.Candidates, data uint32) abi.Array {
	header := abi.Array{Data: data, Size: uint32(c.VocabSize()), Selected: abi.None, Flags: abi.FlagDense}
	if selected, ok := c.Selected(); ok {
		header.Selected = selected
	}
	return header
}

// CheckHeader compares the header that came back with the one that was lent.
func CheckHeader(header, lent abi.Array) error {
	switch {
	case header == lent:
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

// TakeRecords checks a plugin's records, and makes them the candidates. The header has passed
// [CheckHeader], and its size is the length of records.
func TakeRecords(c *host.Candidates, header, lent abi.Array, records []host.Record) error {
	var selected host.Token
	if uint32(header.Selected) < header.Size {
		selected = records[header.Selected].ID
	}
	changed, err := c.Replace(records, int(header.Omitted), header.Flags&abi.FlagSorted != 0)
	if err != nil {
		return err
	}
	return takeSelection(c, header, lent, selected, changed)
}

// TakeLogits is [TakeRecords] for the dense layout.
func TakeLogits(c *host.Candidates, header, lent abi.Array, logits []float32) error {
	switch {
	case header.Omitted != 0:
		return errors.New("omitted must stay 0 in the dense layout")
	case header.Flags&abi.FlagSorted != 0 && !slices.IsSortedFunc(logits, func(a, b float32) int { return cmp.Compare(b, a) }):
		return errors.New("the logits are marked as sorted, but are not")
	}
	changed, err := c.ReplaceLogits(logits)
	if err != nil {
		return err
	}
	return takeSelection(c, header, lent, header.Selected, changed)
}

func takeSelection(c *host.Candidates, header, lent abi.Array, selected host.Token, changed bool) error {
	// A selection that was handed in and left alone does not outlive a change.
	if header.Selected == abi.None || changed && header.Selected == lent.Selected {
		c.Deselect()
		return nil
	}
	return c.Select(selected)
}
