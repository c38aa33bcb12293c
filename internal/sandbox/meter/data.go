package meter

import (
	"cmp"
	"slices"
)

// maxDataGap is the most zeros that are written to join two data segments.
const maxDataGap = 64

type dataSegment struct {
	offset uint64
	bytes  []byte
}

func (s dataSegment) end() uint64 { return s.offset + uint64(len(s.bytes)) }

// joinData joins data segments that lie close together. Go's linker starts a new one after each run of zeros, and
// the tens of thousands that result cost each instance a megabyte.
func (m *module) joinData() {
	if m.namesData {
		return
	}
	segments, ok := m.activeData()
	if !ok {
		return
	}
	slices.SortStableFunc(segments, func(a, b dataSegment) int { return cmp.Compare(a.offset, b.offset) })
	var joined []dataSegment
	for _, segment := range segments {
		if len(joined) == 0 || segment.offset > joined[len(joined)-1].end()+maxDataGap {
			joined = append(joined, dataSegment{offset: segment.offset})
		}
		last := &joined[len(joined)-1]
		if segment.offset < last.end() { // they overlap, so their order matters
			return
		}
		last.bytes = append(last.bytes, make([]byte, segment.offset-last.end())...)
		last.bytes = append(last.bytes, segment.bytes...)
	}
	m.sections[dataSection] = section{}
	m.dataSegments = 0 // only code that names a segment needs the count
	for _, segment := range joined {
		w := m.add(dataSection)
		w.bytes(0, opI32Const)
		w.signed(int64(int32(segment.offset)))
		w.bytes(opEnd)
		w.sized(segment.bytes)
	}
}

// activeData reads back the data segments. It reports false unless each is copied to a constant address.
func (m *module) activeData() (segments []dataSegment, ok bool) {
	const active = 0
	r := &reader{data: m.sections[dataSection].entries}
	for !r.done() {
		if start := r.bytes(2); start[0] != active || start[1] != opI32Const {
			return nil, false
		}
		offset := uint64(uint32(r.signed(32)))
		r.byte() // opEnd
		segments = append(segments, dataSegment{offset: offset, bytes: r.bytes(r.u32())})
	}
	return segments, true
}
