package native

import "github.com/wasmsample/wasmsample/host"

// Shortlist returns how many of a row's best logits decide what a chain picks: with the others
// banned, it picks the same. It returns 0 if any logit may matter. An engine can use it to bring
// only those few from a GPU.
//
// A chain has a shortlist if it reaches top_k or greedy through nothing but a fixed temperature,
// and biases and penalties that only lower a bounded number of logits, and takes no token back.
func Shortlist(chain *host.Chain) int {
	if chain.RewindDepth() > 0 {
		return 0
	}
	lowered := len(chain.Suppressed())
	for i := range chain.Len() {
		stage, _ := chain.Get(i)
		var known any = stage
		if s, ok := stage.(stateless); ok {
			known = s.formula
		}
		switch s := known.(type) {
		case *greedy:
			if i == chain.Len()-1 { // it cuts nothing, so a later stage would see the rest
				return lowered + 1
			}
			return 0
		case *topK:
			if s.K > 0 {
				return lowered + s.K
			}
		case *temperature:
			if s.Range > 0 {
				return 0
			}
		case *minTokens:
			lowered += len(s.held)
		case *logitBias:
			for _, b := range s.biases {
				if b.delta > 0 {
					return 0
				}
			}
			lowered += len(s.biases)
		case *penalties:
			if s.LastN < 0 || s.Repeat < 1 || s.Frequency < 0 || s.Presence < 0 {
				return 0
			}
			lowered += s.LastN + len(s.endings)
		default:
			return 0
		}
	}
	return 0
}
