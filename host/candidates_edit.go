package host

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/wasmsample/wasmsample/internal/kernel"
)

// SetLogit changes one token's logit; -inf bans it. A token that is banned, cut or not in the
// vocabulary stays so. +inf, which an overflow gives, becomes the greatest finite logit.
func (c *Candidates) SetLogit(id Token, logit float32) {
	c.selected = noToken
	if c.Logit(id) == banned {
		return
	}
	if logit != logit {
		c.err = errInvalidLogit(id, logit)
		return
	}
	logit = min(logit, math.MaxFloat32)
	if c.isPlainRow() {
		c.row.set(id, logit)
	} else {
		records := c.Records()
		records[c.indexOf(id)].Logit = logit
	}
	c.sorted, c.known = false, cache{position: c.known.position}
}

// Mask bans each token whose bit is 0. Token i is bit i%8 of byte i/8; missing bytes count as 0.
func (c *Candidates) Mask(allowed []byte) {
	if c.isPlainRow() {
		c.row.mask(allowed)
	} else {
		for i, r := range c.Records() {
			if int(r.ID/8) >= len(allowed) || allowed[r.ID/8]>>(r.ID%8)&1 == 0 {
				c.records[i].Logit = banned
			}
		}
	}
	c.sorted = false
	c.changed()
}

// Scale divides every logit by a temperature. At 0 or below it bans all but the first maximum.
func (c *Candidates) Scale(temperature float32) {
	if invalidLogit(temperature) {
		c.err = fmt.Errorf("the temperature is %v", temperature)
	}
	if c.Err() != nil {
		return
	}
	if temperature <= 0 {
		c.keepBest(c.Len() - 1)
		return
	}
	// Subtracting the maximum first changes the low bits, so it is done only to avoid overflow.
	var shift float32
	if math.IsInf(float64(c.Max()/temperature), 0) {
		shift = c.Max()
	}
	if c.isPlainRow() && shift == 0 {
		c.row.applyDivisor()
		c.row.divisor = temperature
	} else {
		for i, r := range c.Records() {
			c.records[i].Logit = (r.Logit - shift) / temperature
		}
	}
	c.changed()
}

// Edit returns the candidates, for their logits and order to be changed in place until the next
// method call. It does not check those changes, as Replace does.
func (c *Candidates) Edit() []Record {
	records := c.Records()
	c.sorted = false
	c.changed()
	return records
}

// Replace puts records in place of the candidates, with a tail of omitted banned ones, and
// reports whether that changed any id, logit or count. The records may be part of Records.
//
// It is how untrusted code hands back its answer, so it refuses, leaving the candidates as they
// were: an id that was not a candidate or is repeated, a banned token brought back, a NaN or
// +inf, no unbanned candidate, a greater Len, or a false claim to be sorted.
func (c *Candidates) Replace(records []Record, omitted int, sorted bool) (changed bool, err error) {
	before := c.Records()
	if omitted < 0 || omitted > c.Len()-len(records) {
		return false, fmt.Errorf("%d candidates and %d omitted came back, but there were only %d in all",
			len(records), omitted, c.Len())
	}
	if err := checkLogits(records, sorted); err != nil {
		return false, err
	}
	changed = len(records) != len(before) || omitted != c.omitted
	// Most answers keep the order, and one walk through both lists proves those sound.
	next := 0
	for _, r := range records {
		for next < len(before) && before[next].ID != r.ID {
			next++
		}
		if next == len(before) || before[next].Logit == banned && r.Logit != banned {
			if err := c.checkIDs(records); err != nil {
				return false, err
			}
			changed = true
			break
		}
		changed = changed || before[next].Logit != r.Logit
		next++
	}
	c.records, c.omitted, c.sorted = append(c.records[:0], records...), omitted, sorted
	c.known = (cache{})
	if changed { // records that were edited in place look unchanged
		c.changed()
	}
	return changed, nil
}

func checkLogits(records []Record, sorted bool) error {
	anyLeft, previous := false, -banned
	for i, r := range records {
		if invalidLogit(r.Logit) {
			return errInvalidLogit(r.ID, r.Logit)
		}
		if sorted && r.Logit > previous {
			return fmt.Errorf("the candidates are marked as sorted, but entry %d is above entry %d", i, i-1)
		}
		anyLeft, previous = anyLeft || r.Logit != banned, r.Logit
	}
	if !anyLeft {
		return ErrNoCandidates
	}
	return nil
}

func (c *Candidates) checkIDs(records []Record) error {
	seen := resize(c.sorter.masks, blocksFor(len(c.records)))
	c.sorter.masks = seen
	clear(seen)
	for _, r := range records {
		switch i := c.indexOf(r.ID); {
		case i < 0:
			return fmt.Errorf("token %d was not among the candidates", r.ID)
		case seen[i/64]>>(i%64)&1 != 0:
			return fmt.Errorf("token %d appears twice", r.ID)
		case c.records[i].Logit == banned && r.Logit != banned:
			return errRevived(r.ID)
		default:
			seen[i/64] |= 1 << (i % 64)
		}
	}
	return nil
}

func errRevived(id Token) error { return fmt.Errorf("token %d was banned or cut, and came back", id) }

// ReplaceLogits is [Candidates.Replace] for logits laid out as by [Candidates.CopyLogits]. The
// candidates keep their order. If logits is short, the tokens beyond its end are cut.
func (c *Candidates) ReplaceLogits(logits []float32) (changed bool, err error) {
	if len(logits) > c.row.size {
		return false, errors.New("more logits came back than there are tokens")
	}
	before := resize(c.weigher.weights, c.row.size)
	c.weigher.weights, c.known.stats = before, false
	c.CopyLogits(before)
	if len(logits) == len(before) && sameBits(logits, before) {
		return false, c.Err()
	}
	switch err := checkDense(logits, before); {
	case err != nil:
		return false, err
	case len(logits) == c.row.size && c.isPlainRow():
		own := c.row.own[:len(logits)]
		copy(own, logits)
		c.row.reset(own)
	default:
		kept := c.Records()[:0]
		for _, r := range c.records {
			if int(r.ID) < len(logits) {
				kept = append(kept, Record{ID: r.ID, Logit: logits[r.ID]})
			}
		}
		c.records, c.sorted = kept, false
	}
	c.changed()
	return true, nil
}

func sameBits(a, b []float32) bool {
	raw := func(s []float32) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), 4*len(s)) }
	return bytes.Equal(raw(a), raw(b))
}

// checkDense reads logits one by one only in a stretch that the kernels cannot vouch for.
func checkDense(logits, before []float32) error {
	const blocks = 64
	var maxima [blocks]float32
	var live, wasLive [blocks]uint64
	anyLeft := false
	for start := 0; start < len(logits); start += blocks * blockSize {
		stretch := logits[start:min(start+blocks*blockSize, len(logits))]
		whole := len(stretch) / blockSize
		sound := !kernel.Maxima(maxima[:whole], stretch)
		anyLeft = kernel.Masks(live[:whole], stretch, lowest) > 0 || anyLeft
		kernel.Masks(wasLive[:whole], before[start:], lowest)
		for b := range whole {
			sound = sound && !invalidLogit(maxima[b]) && live[b]&^wasLive[b] == 0
		}
		if !sound {
			whole = 0
		}
		for id := start + whole*blockSize; id < start+len(stretch); id++ {
			switch logit := logits[id]; {
			case invalidLogit(logit):
				return errInvalidLogit(Token(id), logit)
			case logit != banned && before[id] == banned:
				return errRevived(Token(id))
			case logit != banned:
				anyLeft = true
			}
		}
	}
	if !anyLeft {
		return ErrNoCandidates
	}
	return nil
}
