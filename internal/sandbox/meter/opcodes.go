package meter

import (
	"fmt"
	"strings"
)

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opTypedSelect  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opFirstLoad    = 0x28
	opFirstStore   = 0x36
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI64LessThan  = 0x53
	opI64Sub       = 0x7d
	opI64Or        = 0x84
	opI64ShiftDown = 0x88
	opI64FromU32   = 0xad
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

// What can follow opMisc. Those below memoryInit are the saturating conversions.
const (
	memoryInit = 8 + iota
	dataDrop
	memoryCopy
	memoryFill
)

const vectorConst = 0x0c

// numericOperands has, from opFirstNumeric, how many operands each instruction takes. Each gives one result.
var numericOperands = "1" + twos(10) + "1" + twos(10) + twos(12) + // comparisons
	"111" + twos(15) + "111" + twos(15) + // integers
	"1111111" + twos(7) + "1111111" + twos(7) + // floats
	strings.Repeat("1", 30) // conversions and sign extensions

// needsChecks is true of integer division, a float's min, max and copysign, and conversions to and from floats.
func needsChecks(opcode byte) bool {
	within := func(first, last byte) bool { return opcode >= first && opcode <= last }
	divides := within(0x6d, 0x70) || within(0x7f, 0x82)
	minMaxOrCopysign := within(0x96, 0x98) || within(0xa4, 0xa6)
	converts := within(0xa8, 0xab) || within(0xae, 0xba)
	return divides || minMaxOrCopysign || converts
}

func twos(n int) string { return strings.Repeat("2", n) }

// vectorShapes has a letter for each opcode that can follow opVector, sixteen to a group.
//
//	1 2 3  takes that many operands, and gives one result
//	l s    loads or stores; L S do so for one lane
//	c h    a constant or a shuffle, with 16 bytes
//	x r    extracts or replaces a lane
//	.      is not assigned
const vectorShapes = "lllllllllllsch21" + "11111xxrxxrxrxrx" + "rxr2222222222222" + "2222222222222222" +
	"2222222222222122" + "2231LLLLSSSSll11" + "1111122111122222" + "2222112222121111" +
	"1121122111122222" + "2222122222.22222" + "11.11..11112222." + ".2...222222.2222" +
	"11.11..11112222." + ".2...22222222222" + "11.12222222211.1" + "2222222211111111"

var refusedOpcodes = map[byte]string{
	0x06: "exception handling (try)",
	0x07: "exception handling (catch)",
	0x08: "exception handling (throw)",
	0x09: "exception handling (rethrow)",
	0x0a: "exception handling (throw_ref)",
	0x12: "tail calls (return_call)",
	0x13: "tail calls (return_call_indirect)",
	0x14: "call_ref",
	0x15: "return_call_ref",
	0x1f: "exception handling (try_table)",
	0x25: "table.get",
	0x26: "table.set",
	0xd0: "ref.null",
	0xd1: "ref.is_null",
	0xd2: "ref.func",
	0xfb: "garbage-collected types",
	0xfe: "atomic instructions (threads)",
}

var refusedMisc = map[uint32]string{
	12: "table.init", 13: "elem.drop", 14: "table.copy", 15: "table.grow", 16: "table.size", 17: "table.fill",
}

func nameOf[K byte | uint32](opcode K, prefix string, names map[K]string) string {
	if name, ok := names[opcode]; ok {
		return name
	}
	return fmt.Sprintf("the unknown instruction %s%#02x", prefix, opcode)
}

// copyConstant copies the operand of a scalar constant, and reports false for any other opcode.
func copyConstant(w *writer, r *reader, opcode byte) bool {
	switch opcode {
	case opI32Const:
		w.signed(r.signed(32))
	case opI64Const:
		w.signed(r.signed(64))
	case opF32Const:
		w.bytes(r.bytes(4)...)
	case opF64Const:
		w.bytes(r.bytes(8)...)
	default:
		return false
	}
	return true
}

// copyPlain copies an instruction that neither branches nor calls, and returns how many operands
// it takes and gives.
func (f *function) copyPlain(opcode byte) (takes, gives int) {
	r, w := f.in, &f.out
	switch opcode {
	case opMisc:
		return f.copyMisc()
	case opVector:
		return f.copyVector()
	case opTypedSelect: // with no references, its type adds nothing
		types := r.u32()
		if types != 1 {
			r.refuse("a select must have one type")
		}
		r.valueType()
		opcode = opSelect
	}
	w.bytes(opcode)
	switch {
	case opcode == opNop:
		return 0, 0
	case opcode == opDrop:
		return 1, 0
	case opcode == opSelect:
		return 3, 1
	case opcode >= opLocalGet && opcode <= opLocalTee:
		w.u32(r.index("local", f.locals))
		return oneIf(opcode != opLocalGet), oneIf(opcode != opLocalSet)
	case opcode == opGlobalGet || opcode == opGlobalSet:
		w.u32(r.index("global", f.globals))
		return oneIf(opcode == opGlobalSet), oneIf(opcode == opGlobalGet)
	case opcode >= opFirstLoad && opcode < opMemorySize:
		f.copyAddress()
		return 1 + oneIf(opcode >= opFirstStore), oneIf(opcode < opFirstStore)
	case opcode == opMemorySize || opcode == opMemoryGrow:
		f.copyMemoryIndex()
		if opcode == opMemoryGrow {
			f.accrue(growFuel)
			f.complexity.calls++
		}
		return oneIf(opcode == opMemoryGrow), 1
	case opcode >= opI32Const && opcode <= opF64Const:
		copyConstant(w, r, opcode)
		return 0, 1
	case opcode >= opFirstNumeric && int(opcode-opFirstNumeric) < len(numericOperands):
		f.complexity.checks += oneIf(needsChecks(opcode))
		return int(numericOperands[opcode-opFirstNumeric] - '0'), 1
	}
	r.unsupported(nameOf(opcode, "", refusedOpcodes))
	return 0, 0
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (f *function) copyMemoryIndex() { f.out.u32(f.in.index("memory", f.memories)) }

func (f *function) copyAddress() {
	const widest = 4 // the log to base 2 of a vector's 16 bytes
	alignment := f.in.u32()
	if alignment > widest {
		f.in.unsupported("several memories, or an alignment that is too great")
	}
	f.out.u32(alignment)
	f.out.u32(f.in.u32()) // the offset
	f.complexity.checks++
}

func (f *function) copyMisc() (takes, gives int) {
	opcode := f.in.u32()
	if opcode > memoryFill {
		f.in.unsupported(nameOf(opcode, "0xfc ", refusedMisc))
	}
	if opcode >= memoryInit && opcode != dataDrop {
		f.out.indexed(opCall, f.bulkFunction())
		f.accrue(callFuel)
		f.complexity.calls += 2
		f.complexity.blocks += 4 // wazero fills with a loop
	}
	f.out.indexed(opMisc, opcode)
	switch opcode {
	case memoryInit, dataDrop:
		f.namesData = true
		f.out.u32(f.in.index("data segment", f.dataSegments))
		if opcode == dataDrop {
			return 0, 0
		}
	case memoryCopy:
		f.copyMemoryIndex()
	case memoryFill:
	default:
		f.complexity.checks++
		return 1, 1
	}
	f.copyMemoryIndex()
	return 3, 0
}

func (f *function) copyVector() (takes, gives int) {
	opcode := f.in.u32()
	if opcode >= uint32(len(vectorShapes)) {
		f.in.unsupported(fmt.Sprintf("relaxed SIMD (0xfd %#x)", opcode))
	}
	f.out.indexed(opVector, opcode)
	f.complexity.instructions += 8 // some take a dozen machine instructions
	shape := vectorShapes[opcode]
	if strings.IndexByte("lsLS", shape) >= 0 {
		f.copyAddress()
	}
	switch shape {
	case '.':
		f.in.unsupported(nameOf(opcode, "0xfd ", nil))
	case 'c', 'h':
		f.out.bytes(f.in.bytes(16)...)
		return 2 * oneIf(shape == 'h'), 1
	case 'L', 'S', 'x', 'r':
		f.out.bytes(f.in.byte())
		return 1 + oneIf(shape != 'x'), oneIf(shape != 'S')
	case 'l', 's':
		return 1 + oneIf(shape == 's'), oneIf(shape == 'l')
	}
	return int(shape - '0'), 1
}
