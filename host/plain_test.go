package host_test

import (
	"cmp"
	"math"
	"slices"

	"github.com/wasmsample/wasmsample/host"
)

var banned = float32(math.Inf(-1))

// plain is what Candidates must behave as: llama.cpp's array, with no index and nothing lazy.
type plain struct {
	list   []host.Record
	sorted bool
}

func newPlain(logits []float32) *plain {
	p := new(plain)
	for id, logit := range logits {
		p.list = append(p.list, host.Record{ID: host.Token(id), Logit: logit})
	}
	return p
}

func unbanned(records []host.Record) []host.Record {
	kept := []host.Record{}
	for _, r := range records {
		if r.Logit != banned {
			kept = append(kept, host.Record{ID: r.ID, Logit: r.Logit})
		}
	}
	return kept
}

func (p *plain) best() host.Record {
	return slices.MaxFunc(p.list, func(a, b host.Record) int { return cmp.Compare(a.Logit, b.Logit) })
}

func (p *plain) logit(id host.Token) float32 {
	if i := p.index(id); i >= 0 {
		return p.list[i].Logit
	}
	return banned
}

func (p *plain) index(id host.Token) int {
	return slices.IndexFunc(p.list, func(r host.Record) bool { return r.ID == id })
}

func (p *plain) sort() {
	if !p.sorted {
		slices.SortFunc(p.list, func(a, b host.Record) int {
			return cmp.Or(cmp.Compare(b.Logit, a.Logit), cmp.Compare(a.ID, b.ID))
		})
	}
	p.sorted = true
}

func (p *plain) top(k int) []host.Record {
	q := plain{slices.Clone(p.list), p.sorted}
	q.keepTop(k)
	return unbanned(q.list)
}

func (p *plain) keepTop(k int) {
	p.sort()
	p.list = p.list[:min(k, len(p.list))]
}

func (p *plain) keepAbove(floor float32) {
	if best := p.best(); best.Logit < floor {
		p.list = []host.Record{best}
		return
	}
	p.list = slices.DeleteFunc(p.list, func(r host.Record) bool { return r.Logit < floor })
}

// padTo appends banned candidates until there are length in all.
func (p *plain) padTo(length int) {
	for len(p.list) < length {
		p.list = append(p.list, host.Record{ID: -1, Logit: banned})
	}
}

func (p *plain) setLogit(id host.Token, logit float32) {
	p.list[p.index(id)].Logit = logit
	p.sorted = false
}

func (p *plain) edit(change func(r host.Record) float32) {
	for i, r := range p.list {
		if r.Logit != banned {
			p.list[i].Logit = change(r)
		}
	}
}

func (p *plain) scale(temperature float32) {
	if temperature > 0 {
		p.edit(func(r host.Record) float32 { return r.Logit / temperature })
		return
	}
	length := len(p.list)
	p.list = []host.Record{p.best()}
	p.padTo(length)
}

func (p *plain) probabilities() (probabilities []float64, logSumExp float64) {
	top := float64(p.best().Logit)
	var total float64
	for _, r := range p.list {
		weight := math.Exp(float64(r.Logit) - top)
		probabilities = append(probabilities, weight)
		total += weight
	}
	for i := range probabilities {
		probabilities[i] /= total
	}
	return probabilities, top + math.Log(total)
}

// massBefore sums the probabilities of the first n candidates.
func (p *plain) massBefore(n int) (sum float64) {
	probabilities, _ := p.probabilities()
	for _, probability := range probabilities[:n] {
		sum += probability
	}
	return sum
}

func (p *plain) stats() (s host.Stats) {
	var probabilities []float64
	probabilities, s.LogSumExp = p.probabilities()
	for _, probability := range probabilities {
		if probability > 0 {
			s.Entropy -= probability * math.Log(probability)
			s.SumSquares += probability * probability
		}
	}
	return s
}
