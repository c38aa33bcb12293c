package meter

// Effort is an estimate of wazero's time to compile, in microseconds on a slow machine. The weights
// are fitted to modules that repeat the slowest constructs known. Memory use grows in step, by at
// most a few hundred bytes a unit, and is reused from one function to the next.
//
// One function may take 1/functionShare of the limit. A module gets the rest in proportion to its
// length, so that a small module cannot be slow.
const (
	functionShare = 100
	fullLength    = 5 << 19 // bytes of code that get all of the limit
)

// A complexity counts what makes a function slow to compile.
type complexity struct {
	instructions int
	checks       int // instructions that compile to branches
	calls        int
	blocks       int // of straight-line code
	branches     int
	branchPairs  int // pairs of branches with the same target
	values       int // passed along branches
	loops        int // that are open
	deepest      int // the most loops that have been open at once
	nesting      int // the sum, over loops, of the square of how deep each is
	height       int // of the operand stack, at most
}

func (s *complexity) open(opcode byte, values int) {
	s.blocks += 1 + 2*oneIf(opcode == opIf) + 6*oneIf(opcode == opLoop) // a loop is wrapped in a check of the fuel
	s.values += values
	if opcode == opLoop {
		s.nesting += s.loops * s.loops
		s.loops++
		s.deepest = max(s.deepest, s.loops)
	}
}

func (s *complexity) close(opcode byte) { s.loops -= oneIf(opcode == opLoop) }

// branch counts a branch to a target that has had some earlier ones.
func (s *complexity) branch(opcode byte, values, earlier int) {
	s.branchPairs += earlier
	s.blocks += oneIf(opcode != opBr)
	s.branches++
	s.values += values
}

// effort is more than linear where the compiler follows each variable through each block, goes
// round nested loops until nothing changes, and loads each mutable global again after each call.
func (s *complexity) effort(locals, mutableGlobals int) uint64 {
	variables, blocks := float64(locals+mutableGlobals+s.height), float64(s.blocks)
	linear := 30 + s.instructions + 30*s.checks + 5*s.calls + 12*s.blocks + 4*s.values + locals/8
	perVariable := min(0.25+variables/200, 1.5) // it rises as they outgrow the caches
	paths := perVariable*variables*(blocks+float64(s.branches)) + blocks*blocks/300 + float64(s.branchPairs)/30
	paths += perVariable*variables*float64(s.nesting)/2 + variables*variables*float64(1+s.deepest*s.deepest)/40
	return uint64(min(float64(linear)+paths+float64(mutableGlobals)*float64(s.calls+1), 1<<60))
}

// frameBytes estimates how much of the stack a call uses. The compiler may give any value a slot.
func (s *complexity) frameBytes(locals int) int64 {
	return int64(64 + 16*(locals+s.height) + 2*s.instructions)
}

// typeEffort is the effort of the stub through which the host could call a function of that type.
func typeEffort(s signature) uint64 { return uint64(10 + 3*(len(s.params)+len(s.results))) }

// addEffort counts the effort of one function or type, and refuses the module if that is too much.
func (m *module) addEffort(r *reader, effort uint64) {
	share := m.limits.Effort / functionShare
	if effort > share {
		r.refuse("a function would be slow to compile: "+
			"its effort of %d is over the %d that the compile_effort limit allows one", effort, share)
	}
	forLength := float64(m.limits.Effort-share) * min(1, float64(m.codeBytes)/fullLength)
	allowed := float64(share) + forLength
	m.effort += effort
	if float64(m.effort) > allowed {
		r.refuse("it would be slow to compile: "+
			"its effort is over the %.0f that the compile_effort limit allows %d bytes of code", allowed, m.codeBytes)
	}
}
