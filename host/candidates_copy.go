package host

// CopyFrom makes c the same as other, and independent of it. Both then borrow other's logits.
// It costs little before any cut, since it copies only what stages have written.
func (c *Candidates) CopyFrom(other *Candidates) {
	if c == other {
		return
	}
	c.row.copyFrom(&other.row)
	c.negative, c.dense, c.floor, c.omitted = other.negative, other.dense, other.floor, other.omitted
	c.sorted, c.selected, c.err, c.known = other.sorted, other.selected, other.err, cache{}
	if other.dense {
		c.row.maxima = append(c.row.maxima[:0], other.row.maxima...)
	} else {
		c.records = append(c.records[:0], other.records...)
	}
}

// copyFrom leaves out the maxima, which only the dense form reads.
func (r *row) copyFrom(other *row) {
	r.size, r.source, r.divisor = other.size, other.source, other.divisor
	r.own, r.live = resize(r.own, len(other.own)), resize(r.live, len(other.live))
	r.copied = append(r.copied[:0], other.copied...)
	if len(other.source) > 0 && &other.source[0] == &other.own[0] {
		r.source = r.own[:copy(r.own, other.source)]
	}
	for b := range setBits(r.copied) {
		copy(r.own[b*blockSize:], other.block(b))
	}
}
