package wasm

import (
	"context"
	"fmt"
	"strings"

	"github.com/tetratelabs/wazero/api"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
)

const (
	i32 = api.ValueTypeI32
	i64 = api.ValueTypeI64
	f32 = api.ValueTypeF32
	f64 = api.ValueTypeF64

	exportInitialize = "_initialize" // starts the runtime of a WASI reactor
)

type types = []api.ValueType

type signature struct{ params, results types }

func signatureOf(f api.FunctionDefinition) signature {
	return signature{f.ParamTypes(), f.ResultTypes()}
}

func (s signature) String() string {
	list := func(values types) string {
		names := make([]string, len(values))
		for i, t := range values {
			names[i] = api.ValueTypeName(t)
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	return list(s.params) + " -> " + list(s.results)
}

var exports = []struct {
	name     string
	required bool
	signature
}{
	{name: abi.ExportVersion, required: true},
	{name: abi.ExportAlloc, required: true, signature: signature{types{i32}, types{i32}}},
	{name: abi.ExportName, required: true, signature: signature{nil, types{i64}}},
	{name: abi.ExportApply, required: true, signature: signature{types{i32}, types{i32}}},
	{name: abi.ExportDescribe, signature: signature{nil, types{i64}}},
	{name: abi.ExportInit, signature: signature{types{i32, i32}, types{i32}}},
	{name: abi.ExportAccept, signature: signature{types{i32, i32}, types{i32}}},
	{name: abi.ExportReset},
	{name: abi.ExportClone, signature: signature{nil, types{i64}}},
	{name: exportInitialize},
}

func (m *Module) checkExports() (err error) {
	functions := m.compiled.ExportedFunctions()
	for _, export := range exports {
		function := functions[export.name]
		switch {
		case function == nil && export.required:
			return contract.ErrLacks(export.name)
		case function != nil && signatureOf(function).String() != export.String():
			return fmt.Errorf("export %s is %v, but must be %v", export.name, signatureOf(function), export.signature)
		}
	}
	if m.compiled.ExportedMemories()[abi.ExportMemory] == nil {
		return contract.ErrLacks(abi.ExportMemory)
	}
	m.hasState, err = contract.CheckState(func(name string) bool { return functions[name] != nil })
	return err
}

// describe reads a plugin's name and description.
func (m *Module) describe(ctx context.Context, in *instance) error {
	name, err := in.callForSpan(ctx, in.lookUp(abi.ExportName))
	if err != nil {
		return err
	}
	m.name, err = contract.Name(name)
	if err != nil {
		return err
	}
	describe := in.lookUp(abi.ExportDescribe)
	if !describe.exists() {
		return nil
	}
	text, err := in.callForSpan(ctx, describe)
	if err != nil {
		return err
	}
	m.description, err = contract.Describe(text)
	if err != nil {
		return err
	}
	if m.description.Rewind > 0 && !in.accept.exists() {
		return fmt.Errorf("it declares a rewind, so it must export %s, from which to call it", abi.ExportAccept)
	}
	return nil
}
