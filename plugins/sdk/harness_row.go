//go:build !wasip1

package sdk

import (
	"cmp"
	"math"
	"slices"
	"unsafe"

	"github.com/wasmsample/wasmsample/abi"
)

var banned = float32(math.Inf(-1))

// A plainRow is the harness's candidates: a list of records, with no care for speed. The runtime's
// own cannot serve, since a plugin's project carries nothing but the SDK.
type plainRow struct {
	vocabSize int
	records   []Record
	omitted   int
	sorted    bool
	selected  int32

	shared, lent abi.Array
	data         unsafe.Pointer // where the entries are loaded, which an abi.Array has no room for here
}

func newPlainRow(logits []float32) *plainRow {
	r := &plainRow{vocabSize: len(logits), selected: abi.None}
	for id, logit := range logits {
		r.records = append(r.records, Record{ID: int32(id), Logit: logit})
	}
	r.check()
	r.lend(false)
	return r
}

func (r *plainRow) lend(dense bool) {
	r.lent = abi.Array{Size: uint32(len(r.records)), Selected: abi.None, Omitted: uint32(r.omitted)}
	if r.sorted {
		r.lent.Flags = abi.FlagSorted
	}
	if dense {
		r.lent = abi.Array{Data: 1, Size: uint32(r.vocabSize), Selected: abi.None, Flags: abi.FlagDense}
		copy(unsafe.Slice((*float32)(r.data), r.vocabSize), r.logits())
	} else if r.data != nil {
		r.lent.Data = 1
		copy(unsafe.Slice((*Record)(r.data), len(r.records)), r.records)
	}
	r.shared = r.lent
}

func (r *plainRow) takeBack() {
	if r.data == nil {
		return
	}
	before, logits, seen := r.records, r.logits(), map[int32]bool{}
	if r.lent.Flags&abi.FlagDense != 0 {
		dense := unsafe.Slice((*float32)(r.data), r.vocabSize)
		if !slices.Equal(dense, logits) {
			r.records, r.sorted = slices.Clone(before), false
		}
		for id, logit := range dense {
			if logits[id] == banned && logit != banned {
				refuse("token %d was banned or cut, and came back", id)
			}
		}
		for i, c := range r.records {
			r.records[i].Logit = dense[c.ID]
		}
	} else {
		r.records = slices.Clone(unsafe.Slice((*Record)(r.data), r.shared.Size))
		r.omitted, r.sorted = int(r.shared.Omitted), r.shared.Flags&abi.FlagSorted != 0
	}
	for _, c := range r.records {
		if uint(c.ID) >= uint(r.vocabSize) || seen[c.ID] || logits[c.ID] == banned && c.Logit != banned {
			refuse("token %d is repeated, or was not an unbanned candidate", c.ID)
		}
		seen[c.ID] = true
	}
	if r.check(); !slices.EqualFunc(before, r.records, func(a, b Record) bool { return byRank(a, b) == 0 }) {
		r.selected = abi.None
	}
}

func (r *plainRow) check() {
	for _, c := range r.records {
		if !(c.Logit <= math.MaxFloat32) {
			refuse("the logit of token %d is %v", c.ID, c.Logit)
		}
	}
	if len(r.unbanned()) == 0 {
		refuse("no candidate is left")
	}
	if r.sorted && !slices.IsSortedFunc(r.records, func(a, b Record) int { return cmp.Compare(b.Logit, a.Logit) }) {
		refuse("the candidates are marked as sorted, but are not; change them through Edit")
	}
}

func byRank(a, b Record) int { return cmp.Or(cmp.Compare(b.Logit, a.Logit), cmp.Compare(a.ID, b.ID)) }

func (r *plainRow) unbanned() []Record {
	return slices.DeleteFunc(slices.Clone(r.records), func(c Record) bool { return c.Logit == banned })
}

func (r *plainRow) logits() []float32 {
	logits := slices.Repeat([]float32{banned}, r.vocabSize)
	for _, c := range r.records {
		logits[c.ID] = c.Logit
	}
	return logits
}

func (r *plainRow) logit(id int32) float32 {
	if i := slices.IndexFunc(r.records, func(c Record) bool { return c.ID == id }); i >= 0 {
		return r.records[i].Logit
	}
	return banned
}

func (r *plainRow) best() Record {
	return slices.MaxFunc(r.records, func(a, b Record) int { return cmp.Compare(a.Logit, b.Logit) })
}

func (r *plainRow) stats() (s Stats) {
	top, total := float64(r.best().Logit), 0.0
	for _, c := range r.records {
		total += math.Exp(float64(c.Logit) - top)
	}
	s.LogSumExp = top + math.Log(total)
	for _, c := range r.records {
		if p := math.Exp(float64(c.Logit)-top) / total; p > 0 {
			s.Entropy, s.SumSquares = s.Entropy-p*math.Log(p), s.SumSquares+p*p
		}
	}
	return s
}

func (r *plainRow) softmax() {
	logSumExp := r.stats().LogSumExp
	for i, c := range r.records {
		r.records[i].P = float32(math.Exp(float64(c.Logit) - logSumExp))
	}
}

func (r *plainRow) sort() {
	if !r.sorted {
		slices.SortFunc(r.records, byRank)
	}
	r.sorted, r.selected = true, abi.None
}

func (r *plainRow) keepAbove(floor float32) {
	best := r.best()
	if floor != floor {
		refuse("the logit is NaN")
	}
	if r.records = slices.DeleteFunc(r.records, func(c Record) bool { return c.Logit < floor }); len(r.records) == 0 {
		r.records = []Record{best}
	}
	r.omitted, r.selected = 0, abi.None
}

func (r *plainRow) keepTop(k int) {
	if k <= 0 {
		return
	}
	length := len(r.records) + r.omitted
	if k < length && !r.sorted { // the runtime then searches for the best, and omits the banned
		r.keepAbove(-math.MaxFloat32)
	}
	r.sort()
	k = min(k, length)
	r.records = r.records[:min(k, len(r.records))]
	r.omitted = k - len(r.records)
}

func (r *plainRow) maskBelow(floor float32) {
	length := len(r.records) + r.omitted
	r.keepAbove(max(floor, -math.MaxFloat32))
	r.omitted = length - len(r.records)
}

func (r *plainRow) banBelow(floor float32) {
	r.maskBelow(floor)
	r.sort()
}

func (r *plainRow) edit(logit func(Record) float32) {
	for i, c := range r.records {
		r.records[i].Logit = logit(c)
	}
	r.sorted, r.selected = false, abi.None
}

func (r *plainRow) choose(id int32) {
	if r.selected = id; r.logit(id) == banned {
		refuse("token %d cannot be selected: it is banned or not a candidate", id)
	}
}
