package main

import (
	"fmt"
	"math"
	"strings"
)

// A vector is a SIMD register.
type vector uint32

func (v vector) as(arrangement string) string { return fmt.Sprintf("V%d.%s", v, arrangement) }

var (
	output    strings.Builder
	allocated vector
)

func emit(format string, args ...any) { fmt.Fprintf(&output, "\t"+format+"\n", args...) }

// function starts a kernel. Its arguments take the given number of bytes.
func function(name string, argumentBytes int) {
	allocated = 0
	fmt.Fprintf(&output, "\nTEXT ·%sVector(SB), NOSPLIT, $0-%d\n", name, argumentBytes)
}

// vectors returns n consecutive registers, which is what a load of several needs.
func vectors(n int) (list []vector) {
	for range n {
		list = append(list, allocated)
		allocated++
	}
	if allocated > 32 {
		panic("out of registers")
	}
	return list
}

func newVector() vector { return vectors(1)[0] }

func splatParam(param string) vector {
	v := newVector()
	emit("MOVWU %s(FP), R9", param)
	emit("VDUP R9, %s", v.as("S4"))
	return v
}

func splatBits(bits uint64) vector {
	v := newVector()
	emit("MOVD $%#x, R9", bits)
	emit("VDUP R9, %s", v.as("D2"))
	return v
}

func splat32(x float32) vector { return splatBits(uint64(math.Float32bits(x)) * (1<<32 + 1)) }
func splat64(x float64) vector { return splatBits(math.Float64bits(x)) }

func list(vs []vector) string {
	var names []string
	for _, v := range vs {
		names = append(names, v.as("S4"))
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// load and store move up to four vectors, from src and to dst, and advance that pointer.
func load(vs ...vector)  { emit("VLD1.P %d(%s), %s", 16*len(vs), src, list(vs)) }
func store(vs ...vector) { emit("VST1.P %s, %d(%s)", list(vs), 16*len(vs), dst) }

func zero(vs ...vector) {
	for _, v := range vs {
		integer("VEOR", "B16")(v, v, v)
	}
}

// repeat emits a loop that runs count/step times, and uses up the register count.
func repeat(label, count string, step int, body func()) {
	emit("CBZ %s, %sDone", count, label)
	fmt.Fprintf(&output, "%s:\n", label)
	body()
	emit("SUBS $%d, %s", step, count)
	emit("BGT %s", label)
	fmt.Fprintf(&output, "%sDone:\n", label)
}

// A binary instruction computes d = n op m.
type binary func(d, n, m vector)

func integer(mnemonic, arrangement string) binary {
	return func(d, n, m vector) {
		emit("%s %s, %s, %s", mnemonic, m.as(arrangement), n.as(arrangement), d.as(arrangement))
	}
}

// Go's assembler lacks the instructions below, so they are written as words, by the encodings in
// Arm's Architecture Reference Manual. Each is followed by its usual spelling.
func encoded(mnemonic, arrangement string, opcode uint32) binary {
	return func(d, n, m vector) {
		word := opcode | uint32(m<<16|n<<5|d)
		operand := func(v vector) string { return fmt.Sprintf("v%d.%s", v, arrangement) }
		emit("WORD $%#08x // %s %s, %s, %s", word, mnemonic, operand(d), operand(n), operand(m))
	}
}

func encodedUnary(spelling string, opcode uint32) func(d, n vector) {
	return func(d, n vector) { emit("WORD $%#08x // "+spelling, opcode|uint32(n<<5|d), d, n) }
}

var (
	add         = encoded("fadd", "4s", 0x4e20d400)
	subtract    = encoded("fsub", "4s", 0x4ea0d400)
	multiply    = encoded("fmul", "4s", 0x6e20dc00)
	divideLanes = encoded("fdiv", "4s", 0x6e20fc00)
	maxOf       = encoded("fmax", "4s", 0x4e20f400) // NaN if either is
	atLeast     = encoded("fcmge", "4s", 0x6e20e400)
	addPairs    = encoded("faddp", "4s", 0x6e20d400)
	add64       = encoded("fadd", "2d", 0x4e60d400)
	sub64       = encoded("fsub", "2d", 0x4ee0d400)
	mul64       = encoded("fmul", "2d", 0x6e60dc00)
	exceeds64   = encoded("cmgt", "2d", 0x4ee03400)
	and         = integer("VAND", "B16")

	greatestLane = encodedUnary("fmaxv s%d, v%d.4s", 0x6e30f800)
	widenLow     = encodedUnary("fcvtl v%d.2d, v%d.2s", 0x0e617800)
	widenHigh    = encodedUnary("fcvtl2 v%d.2d, v%d.4s", 0x4e617800)
	narrowLow    = encodedUnary("fcvtn v%d.2s, v%d.2d", 0x0e616800)
	narrowHigh   = encodedUnary("fcvtn2 v%d.4s, v%d.2d", 0x4e616800)
)
