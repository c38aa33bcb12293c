package meter

import "slices"

// The fuel for what costs more than one instruction.
const (
	callFuel = 8
	growFuel = 1000
	// bytesPerFuel, as a power of two, is how much a bulk operation moves for one unit.
	bytesPerFuel = 2
	// mostCarried is the greatest debt that is carried to where paths meet. A shorter path is
	// overcharged by at most this.
	mostCarried = 48
)

// A function is a body that is being rewritten.
//
// The slow way to meter is to charge at every branch. Here the cost of the longest path since the
// last payment is carried along as a debt, which is known without running anything. It is paid
// before going back to a loop and before returning, so a turn of a loop usually pays once.
type function struct {
	*module
	in     *reader
	out    writer
	locals int
	blocks []block
	debt   int64
	height int // of the operand stack
	shape  shape
}

// A block is an open block, loop or if.
type block struct {
	depth           uint32 // in the rewritten code
	opcode          byte
	takes, gives    int
	base            int   // the height beneath its operands
	entryDebt, debt int64 // at its start, and the greatest of any branch to its end
	arrivals        int   // branches to it
	hasElse         bool
}

func (m *module) rewriteFunction(r *reader) {
	s := m.types[m.functions[m.imports+m.sections[codeSection].count]]
	f := function{module: m, in: r, locals: len(s.params)}
	var body writer
	groups := r.count("groups of locals", maxLocals)
	body.u32(groups)
	for range groups {
		count := r.u32()
		if total := uint64(f.locals) + uint64(count); total > maxLocals {
			r.refuse("a function declares %d locals, over the limit of %d", total, maxLocals)
		}
		f.locals += int(count)
		body.u32(count)
		body.bytes(r.valueType())
	}

	// The body goes in a block, and each return becomes a branch to its end, where the frame is left.
	f.out.bytes(opBlock)
	m.writeResultType(&f.out, s.results)
	f.blocks = []block{{opcode: opBlock, gives: len(s.results)}}
	f.owe(int64(f.locals))
	for len(f.blocks) > 0 {
		f.rewriteInstruction()
	}
	if !r.done() {
		r.refuse("a function has bytes after its end")
	}
	f.pay()
	m.spend(r, f.shape.effort(f.locals, m.mutableGlobals))

	// A function that calls nothing is the last on the stack, and need not be counted.
	frame := f.shape.frameBytes(f.locals) * int64(oneIf(f.shape.calls > 0))
	subtract(&body, m.stackGlobal(), frame)
	m.check(&body, frame > 0)
	body.bytes(f.out...)
	subtract(&body, m.stackGlobal(), -frame)
	body.bytes(opEnd)
	m.add(codeSection).sized(body)
}

func (m *module) writeResultType(w *writer, results []byte) {
	switch len(results) {
	case 0:
		w.bytes(typeEmpty)
	case 1:
		w.bytes(results[0])
	default:
		if _, ok := m.resultTypes[string(results)]; !ok {
			m.resultTypes[string(results)] = m.addType(signature{results: results})
		}
		w.signed(int64(m.resultTypes[string(results)]))
	}
}

func subtract(w *writer, global uint32, amount int64) {
	if amount != 0 {
		w.indexed(opGlobalGet, global)
		w.bytes(opI64Const)
		w.signed(amount)
		w.bytes(opI64Sub)
		w.indexed(opGlobalSet, global)
	}
}

// check calls the host if the fuel is negative, or else the stack, if that is asked for.
func (m *module) check(w *writer, stackToo bool) {
	w.indexed(opGlobalGet, m.fuelGlobal())
	if stackToo {
		w.indexed(opGlobalGet, m.stackGlobal())
		w.bytes(opI64Or)
	}
	w.bytes(opI64Const, 0, opI64LessThan, opIf, typeEmpty)
	w.indexed(opCall, m.refuelFunction())
	w.bytes(opEnd)
}

// bulkBody is the function that charges for a bulk operation, before it. It takes the length, and
// gives it back.
func (m *module) bulkBody() writer {
	const noLocals = 0
	w := writer{noLocals}
	w.indexed(opGlobalGet, m.fuelGlobal())
	w.bytes(opLocalGet, 0, opI64FromU32, opI64Const, bytesPerFuel, opI64ShiftDown, opI64Sub)
	w.indexed(opGlobalSet, m.fuelGlobal())
	m.check(&w, false)
	w.bytes(opLocalGet, 0, opEnd)
	return w
}

func (f *function) owe(fuel int64) { f.debt += fuel }

func (f *function) pay() {
	subtract(&f.out, f.fuelGlobal(), f.debt)
	f.shape.instructions += 4 * oneIf(f.debt > 0)
	f.debt = 0
}

func (f *function) payIfLarge() {
	if f.debt > mostCarried {
		f.pay()
	}
}

func (f *function) innermost() *block { return &f.blocks[len(f.blocks)-1] }

// move keeps track of the operand stack. Code that cannot be reached may take from an empty one.
func (f *function) move(takes, gives int) {
	f.height = max(f.height-takes, f.innermost().base) + gives
	f.shape.height = max(f.shape.height, f.height)
}

// leave follows an instruction that is not fallen through.
func (f *function) leave() { f.height, f.debt = f.innermost().base, 0 }

func (f *function) rewriteInstruction() {
	r, w := f.in, &f.out
	opcode := r.byte()
	f.shape.instructions++
	f.owe(int64(oneIf(opcode != opEnd && opcode != opBlock)))
	switch opcode {
	case opBlock, opLoop, opIf:
		f.open(opcode)
	case opElse:
		f.otherwise()
	case opEnd:
		f.close()
	case opBr, opBrIf:
		f.branch(opcode, f.label())
	case opReturn:
		f.branch(opBr, uint32(len(f.blocks)-1))
	case opBrTable:
		labels := []uint32{}
		for range uint64(r.u32()) + 1 {
			labels = append(labels, f.label())
		}
		f.branch(opcode, labels...)
	case opUnreachable:
		w.bytes(opcode)
		f.leave()
	case opCall:
		f.payIfLarge() // or a recursion would pay nothing on its way down
		index, s := f.function(r)
		w.indexed(opcode, index)
		f.call(s)
	case opCallIndirect:
		f.payIfLarge()
		index := r.index("type", len(f.types))
		w.indexed(opcode, index)
		w.u32(r.index("table", f.tables))
		f.move(1, 0)
		f.call(f.types[index])
		f.shape.checks += 2
	default:
		f.move(f.copyPlain(opcode))
	}
}

func (f *function) call(s signature) {
	f.owe(callFuel + int64(len(s.params)+len(s.results)))
	f.shape.calls++
	f.shape.instructions += len(s.params) + len(s.results)
	f.move(len(s.params), len(s.results))
}

func (f *function) open(opcode byte) {
	if len(f.blocks) >= maxNesting {
		f.in.refuse("blocks are nested over the limit of %d deep", maxNesting)
	}
	if opcode != opBlock {
		f.payIfLarge()
	}
	b := block{opcode: opcode, entryDebt: f.debt, depth: f.innermost().depth + 1}
	var blockType writer
	b.takes, b.gives = f.copyBlockType(&blockType)
	f.move(b.takes+oneIf(opcode == opIf), 0)
	b.base, f.height = f.height, f.height+b.takes
	f.shape.open(opcode, b.takes+b.gives)
	if b.isWrapped() {
		b.depth += 3
		f.out.bytes(slices.Concat([]byte{opBlock}, blockType, []byte{opLoop}, blockType, []byte{opBlock, typeEmpty})...)
	}
	f.out.bytes(opcode)
	f.out.bytes(blockType...)
	if b.isWrapped() {
		f.out.indexed(opGlobalGet, f.fuelGlobal())
		f.out.bytes(opI64Const, 0, opI64LessThan, opBrIf, 1)
	} else if opcode == opLoop {
		f.check(&f.out, false)
	}
	f.blocks = append(f.blocks, b)
}

// isWrapped reports whether the block is a loop that is left to refuel, and then entered again. A
// call within it, even one that is not made, would cost it registers on every turn.
//
//	block  loop  block  loop (if out of fuel, br 1) … end  br 2  end  call refuel  br 0  end  end
func (b *block) isWrapped() bool { return b.opcode == opLoop && b.takes == 0 }

func (f *function) copyBlockType(w *writer) (takes, gives int) {
	start := f.in.at
	index := f.in.signed(33)
	if index >= int64(len(f.types)) {
		f.in.refuse("it names type %d, but has only %d", index, len(f.types))
	}
	w.signed(index)
	if index >= 0 {
		return len(f.types[index].params), len(f.types[index].results)
	}
	f.in.at = start
	if f.in.data[start] == typeEmpty {
		f.in.byte()
		return 0, 0
	}
	f.in.valueType()
	return 0, 1
}

func (f *function) otherwise() {
	b := f.innermost()
	if b.opcode != opIf || b.hasElse {
		f.in.refuse("an else has no if")
	}
	f.payIfLarge()
	f.out.bytes(opElse)
	b.hasElse, b.debt = true, max(b.debt, f.debt)
	f.debt, f.height = b.entryDebt, b.base+b.takes
}

func (f *function) close() {
	b := *f.innermost()
	if b.arrivals > 0 && b.opcode == opBlock || b.opcode == opIf {
		f.payIfLarge()
	}
	if b.opcode == opIf && !b.hasElse {
		b.debt = max(b.debt, b.entryDebt)
	}
	f.out.bytes(opEnd)
	if b.isWrapped() {
		f.out.bytes(opBr, 2, opEnd)
		f.out.indexed(opCall, f.refuelFunction())
		f.out.bytes(opBr, 0, opEnd, opEnd)
	}
	f.debt, f.height, f.blocks = max(f.debt, b.debt), b.base+b.gives, f.blocks[:len(f.blocks)-1]
	f.shape.close(b.opcode)
}

func (f *function) label() uint32 { return f.in.index("label", len(f.blocks)) }

func (f *function) branch(opcode byte, labels ...uint32) {
	target := func(label uint32) *block { return &f.blocks[len(f.blocks)-1-int(label)] }
	f.payIfLarge()
	for _, label := range labels {
		if target(label).opcode == opLoop {
			f.pay()
		}
	}
	f.out.bytes(opcode)
	if opcode == opBrTable {
		f.out.u32(uint32(len(labels) - 1))
	}
	for _, label := range labels {
		b := target(label)
		f.out.u32(f.innermost().depth - b.depth)
		f.shape.branch(opcode, max(b.takes, b.gives), b.arrivals)
		b.arrivals, b.debt = b.arrivals+1, max(b.debt, f.debt)
	}
	if opcode == opBrIf {
		f.move(1, 0)
	} else {
		f.leave()
	}
}
