package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"   //nolint:revive // avo is meant to read as assembly
	. "github.com/mmcloughlin/avo/operand" //nolint:revive // avo is meant to read as assembly
	"github.com/mmcloughlin/avo/reg"
)

type instruction func(...Op)

// apply emits dst[i] = src[i] op operand, for each vector of a group.
func apply(op instruction, operand Op, src, dst []reg.VecVirtual) {
	each(func(i int) { op(operand, src[i], dst[i]) })
}

// each calls emit for each vector of a group.
func each(emit func(i int)) {
	for i := range group {
		emit(i)
	}
}

// repeat emits a loop that runs count/step times, and uses up count.
func repeat(label string, count reg.Register, step uint8, body func()) {
	TESTQ(count, count)
	JZ(LabelRef(label + "Done"))
	Label(label)
	body()
	SUBQ(U8(step), count)
	JG(LabelRef(label))
	Label(label + "Done")
}

func base(slice string) Mem            { return Mem{Base: Load(Param(slice).Base(), GP64())} }
func length(slice string) reg.Register { return Load(Param(slice).Len(), GP64()) }
func advance(m Mem, bytes uint32)      { ADDQ(U32(bytes), m.Base) }

// epilogue returns from a kernel.
func epilogue() {
	VZEROUPPER()
	RET()
}

// end points past a slice of float32, for a loop that runs backwards. The first pass over a row
// runs backwards because the row was written forwards and is about the size of an L2 cache. Its
// end is still in the cache, and reading its start first would evict that.
func end(slice string) Mem {
	m := base(slice)
	LEAQ(m.Idx(length(slice), 4), m.Base)
	return m
}

func retreat(m Mem, bytes uint32) { SUBQ(U32(bytes), m.Base) }

func vectors(n int) []reg.VecVirtual {
	v := make([]reg.VecVirtual, n)
	for i := range v {
		v[i] = YMM()
	}
	return v
}

func zeroed(n int) []reg.VecVirtual {
	v := vectors(n)
	for _, x := range v {
		VXORPS(x, x, x)
	}
	return v
}

func address(name string) Mem {
	param, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return param.Addr
}

func broadcastParam(name string) reg.VecVirtual {
	v := YMM()
	VBROADCASTSS(address(name), v)
	return v
}

func splat32(x float32) reg.VecVirtual {
	v := YMM()
	VBROADCASTSS(constant(U32(math.Float32bits(x))), v)
	return v
}

func splat64(x float64) reg.VecVirtual {
	v := YMM()
	VBROADCASTSD(constant(U64(math.Float64bits(x))), v)
	return v
}

var constants = map[Constant]Mem{}

func constant(bits Constant) Mem {
	if _, ok := constants[bits]; !ok {
		constants[bits] = ConstData(fmt.Sprintf("constant%d", len(constants)), bits)
	}
	return constants[bits]
}
