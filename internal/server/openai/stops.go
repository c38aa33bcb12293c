package openai

import (
	"math"
	"strings"
)

// A stopMatcher looks for one stop string, a byte at a time. A control token adds nothing to the text,
// so a match passes over one, unless the string spells it out in full at that place.
type stopMatcher struct {
	stop    string
	partial []partialMatch
}

// A partialMatch began at a place in the text, and has that many bytes of the stop string.
type partialMatch struct{ start, length int }

// noMatch is a place that is after every other.
const noMatch = math.MaxInt

// addText takes text that begins at a place, and returns the earliest start of a whole match.
func (m *stopMatcher) addText(text string, place int) (start int) {
	start = noMatch
	for i := range len(text) {
		m.partial = append(m.partial, partialMatch{start: place + i})
		kept := m.partial[:0]
		for _, p := range m.partial {
			switch {
			case m.stop[p.length] != text[i]:
			case p.length+1 == len(m.stop):
				start = min(start, p.start)
			default:
				kept = append(kept, partialMatch{p.start, p.length + 1})
			}
		}
		m.partial = kept
	}
	return start
}

// addControl is addText for the name of a control token.
func (m *stopMatcher) addControl(name string, place int) (start int) {
	start = noMatch
	for _, p := range append([]partialMatch{{start: place}}, m.partial...) {
		if name != "" && strings.HasPrefix(m.stop[p.length:], name) {
			start = min(start, m.keep(partialMatch{p.start, p.length + len(name)}))
		}
	}
	return start
}

// keep returns the start of a match that is whole. It keeps one partial match of each length, the earliest.
func (m *stopMatcher) keep(p partialMatch) (start int) {
	if p.length == len(m.stop) {
		return p.start
	}
	for i, other := range m.partial {
		if other.length == p.length {
			m.partial[i].start = min(other.start, p.start)
			return noMatch
		}
	}
	m.partial = append(m.partial, p)
	return noMatch
}

// heldFrom returns the place from which the text could still turn out to be the stop string.
func (m *stopMatcher) heldFrom() int {
	place := noMatch
	for _, p := range m.partial {
		place = min(place, p.start)
	}
	return place
}
