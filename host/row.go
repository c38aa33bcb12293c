package host

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/wasmsample/wasmsample/internal/kernel"
)

const blockSize = kernel.Block

// lowest is the least logit that does not ban its token.
const lowest = -math.MaxFloat32

var banned = float32(math.Inf(-1))

// A row is a view of the caller's logits, indexed by the maximum of each block.
//
// The slow way to find the best tokens is to look at every logit. But a block whose maximum is
// below a threshold holds nothing above it, so after the one pass that builds the index, a
// search reads only the few blocks that can matter. An edit copies just its own block, and a
// temperature is kept as a divisor that is applied to what is read.
type row struct {
	size   int
	source []float32 // the whole blocks of the caller's logits, or own
	own    []float32
	copied []uint64  // bit b: block b is read from own
	maxima []float32 // of each block, undivided; padded to whole blocks with banned
	// divisor is applied to every value read. It is positive, so it keeps their order.
	divisor float32

	live []uint64 // scratch: bit b: block b reaches a threshold
}

func blocksFor(n int) int { return (n + blockSize - 1) / blockSize }

// resize returns s with length n and arbitrary contents, reusing its memory if it can.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func fill(s []float32, x float32) {
	for i := range s {
		s[i] = x
	}
}

// setBits yields the positions of the ones in a bit set, in ascending order.
func setBits(words []uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range words {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// reset views logits, and reports whether any is NaN.
func (r *row) reset(logits []float32) (hasNaN bool) {
	blocks, whole := blocksFor(len(logits)), len(logits)/blockSize
	groups := blocksFor(blocks)
	r.size = len(logits)
	r.source = logits[:whole*blockSize]
	r.divisor = 1
	r.own = resize(r.own, blocks*blockSize)
	r.maxima = resize(r.maxima, groups*blockSize)
	r.live = resize(r.live, groups)
	r.copied = resize(r.copied, groups)
	clear(r.copied)
	fill(r.maxima[blocks:], banned)

	hasNaN = kernel.Maxima(r.maxima[:whole], r.source)
	if whole < blocks {
		// Kernels take whole blocks, so the last few logits are padded with bans.
		tail := r.own[whole*blockSize:]
		n := copy(tail, logits[whole*blockSize:])
		fill(tail[n:], banned)
		r.copied[whole/64] |= 1 << (whole % 64)
		hasNaN = kernel.Maxima(r.maxima[whole:blocks], tail) || hasNaN
	}
	return hasNaN
}

func (r *row) blocks() int { return blocksFor(r.size) }

func (r *row) isCopied(b int) bool { return r.copied[b>>6]>>(b&63)&1 != 0 }

// block returns the undivided logits of block b.
func (r *row) block(b int) []float32 {
	if r.isCopied(b) {
		return r.own[b*blockSize:][:blockSize]
	}
	return r.source[b*blockSize:][:blockSize]
}

func (r *row) at(id Token) float32 {
	return r.block(int(id) / blockSize)[id%blockSize] / r.divisor
}

func (r *row) rawMax() float32 {
	return kernel.Max(r.maxima)
}

// copyTo writes every logit to dst, which may be own if there is a divisor.
func (r *row) copyTo(dst []float32) {
	if r.divisor == 1 {
		copy(dst, r.source)
		for b := range setBits(r.copied) {
			copy(dst[b*blockSize:], r.block(b))
		}
		return
	}
	for b := range r.blocks() {
		kernel.Divide(dst[b*blockSize:min((b+1)*blockSize, len(dst))], r.block(b), r.divisor)
	}
}

// applyDivisor carries out the pending division, so that the row can be edited or divided again.
func (r *row) applyDivisor() {
	if r.divisor != 1 {
		r.copyTo(r.own)
		kernel.Divide(r.maxima, r.maxima, r.divisor)
		r.source = r.own[:len(r.source)]
		r.divisor = 1
	}
}

// writable returns block b for editing. The caller keeps its maximum current.
func (r *row) writable(b int) []float32 {
	r.applyDivisor()
	block := r.own[b*blockSize:][:blockSize]
	if !r.isCopied(b) {
		copy(block, r.source[b*blockSize:])
		r.copied[b>>6] |= 1 << (b & 63)
	}
	return block
}

func (r *row) set(id Token, logit float32) {
	b := int(id) / blockSize
	block := r.writable(b)
	old := block[id%blockSize]
	block[id%blockSize] = logit
	if logit > r.maxima[b] {
		r.maxima[b] = logit
	} else if old == r.maxima[b] {
		kernel.Maxima(r.maxima[b:b+1], block)
	}
}

var bannedBlock = slices.Repeat([]float32{banned}, blockSize)

// mask bans the tokens whose bits are 0. A grammar allows either few tokens or nearly all, so in
// each block it visits only the kept tokens or only the banned ones, whichever are fewer.
func (r *row) mask(allowed []byte) {
	r.applyDivisor()
	touched := 0
	for b := range r.blocks() {
		var keep uint64
		if len(allowed) >= 8*b+8 {
			keep = binary.LittleEndian.Uint64(allowed[8*b:])
		} else {
			var word [8]byte
			copy(word[:], allowed[min(8*b, len(allowed)):])
			keep = binary.LittleEndian.Uint64(word[:])
		}
		if keep == math.MaxUint64 {
			continue
		}
		touched++
		if bits.OnesCount64(keep) < blockSize/2 {
			r.keepFew(b, keep)
			continue
		}
		block := r.writable(b)
		lostTop := false
		for bans := ^keep; bans != 0; bans &= bans - 1 {
			logit := &block[bits.TrailingZeros64(bans)]
			lostTop = lostTop || *logit == r.maxima[b]
			*logit = banned
		}
		if lostTop {
			kernel.Maxima(r.maxima[b:b+1], block)
		}
	}
	// Kernels read the whole source and then each copied block again. So a row in which most
	// blocks are copied becomes its own source.
	if whole := len(r.source) / blockSize; touched > whole/2 {
		for b := range whole {
			r.writable(b)
			r.copied[b>>6] &^= 1 << (b & 63)
		}
		r.source = r.own[:len(r.source)]
	}
}

// keepFew bans all of block b but the tokens in keep, which are fewer than half.
func (r *row) keepFew(b int, keep uint64) {
	var kept [blockSize / 2]float32
	from := r.block(b)
	own := r.own[b*blockSize:][:blockSize] // may be the same memory as from
	top := banned
	for i, rest := 0, keep; rest != 0; i, rest = i+1, rest&(rest-1) {
		kept[i] = from[bits.TrailingZeros64(rest)]
	}
	copy(own, bannedBlock)
	for i, rest := 0, keep; rest != 0; i, rest = i+1, rest&(rest-1) {
		own[bits.TrailingZeros64(rest)] = kept[i]
		if kept[i] > top {
			top = kept[i]
		}
	}
	r.maxima[b] = top
	r.copied[b>>6] |= 1 << (b & 63)
}

// undivided returns the least stored value that reads as floor or more. Multiplying would be
// off by a rounding, and several stored values can read the same.
func (r *row) undivided(floor float32) float32 {
	if r.divisor == 1 {
		return floor
	}
	low, high := ordinal(banned), ordinal(-banned)
	for low < high {
		if middle := low + (high-low)/2; fromOrdinal(middle)/r.divisor >= floor {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return fromOrdinal(low)
}

// markLive records in r.live the blocks that reach an undivided threshold, and counts them.
func (r *row) markLive(threshold float32) int {
	return kernel.Masks(r.live, r.maxima, threshold)
}

// countRaw counts the stored values that reach an undivided threshold.
func (r *row) countRaw(threshold float32) (count int) {
	r.markLive(threshold)
	var mask [1]uint64
	for b := range setBits(r.live) {
		count += kernel.Masks(mask[:], r.block(b), threshold)
	}
	return count
}

// gather appends the logits that reach floor to dst, in id order. Of those equal to floor it
// takes at most maxTies, since a later one would lose the tie. Floor is at least lowest.
func (r *row) gather(dst []Record, floor float32, maxTies int) []Record {
	threshold := r.undivided(floor)
	r.markLive(threshold)
	var mask [1]uint64
	for b := range setBits(r.live) {
		if r.maxima[b] < threshold {
			continue
		}
		block := r.block(b)
		kernel.Masks(mask[:], block, threshold)
		for m := mask[0]; m != 0; m &= m - 1 {
			i := bits.TrailingZeros64(m)
			logit := block[i] / r.divisor
			if logit == floor {
				if maxTies == 0 {
					continue
				}
				maxTies--
				if maxTies == 0 {
					threshold = r.undivided(math.Nextafter32(floor, -banned))
				}
			}
			dst = append(dst, Record{ID: Token(b*blockSize + i), Logit: logit})
		}
	}
	return dst
}

// floorForTop returns a logit that at least k tokens reach, if that many are unbanned, and that
// not many more do.
func (r *row) floorForTop(k int) float32 {
	// If k blocks reach a threshold then so do k logits, and blocks are 64 times cheaper to count.
	count := r.markLive
	if k > r.blocks()/2 {
		count = r.countRaw
	}
	return max(bisect(k, r.rawMax(), count)/r.divisor, lowest)
}
