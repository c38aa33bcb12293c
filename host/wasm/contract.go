package wasm

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/internal/params"
)

const (
	i32 = api.ValueTypeI32
	i64 = api.ValueTypeI64
	f32 = api.ValueTypeF32
	f64 = api.ValueTypeF64

	exportInitialize = "_initialize" // a WASI reactor's

	maxNameBytes        = 64
	maxDescriptionBytes = 64 << 10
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

type need int

const (
	optional need = iota
	required
	requiredWithState
)

var exports = []struct {
	name string
	need need
	signature
}{
	{abi.ExportVersion, required, signature{}},
	{abi.ExportAlloc, required, signature{types{i32}, types{i32}}},
	{abi.ExportName, required, signature{nil, types{i64}}},
	{abi.ExportApply, required, signature{types{i32}, types{i32}}},
	{abi.ExportDescribe, optional, signature{nil, types{i64}}},
	{abi.ExportInit, requiredWithState, signature{types{i32, i32}, types{i32}}},
	{abi.ExportAccept, optional, signature{types{i32, i32}, types{i32}}},
	{abi.ExportReset, requiredWithState, signature{}},
	{abi.ExportClone, requiredWithState, signature{nil, types{i64}}},
	{exportInitialize, optional, signature{}},
}

func checkExports(compiled wazero.CompiledModule) error {
	functions := compiled.ExportedFunctions()
	hasState := functions[abi.ExportAccept] != nil || functions[abi.ExportReset] != nil || functions[abi.ExportClone] != nil
	for _, export := range exports {
		switch function := functions[export.name]; {
		case function == nil && export.need == required:
			return fmt.Errorf("not a sampler for ABI version 1: it does not export %s", export.name)
		case function == nil && export.need == requiredWithState && hasState:
			return fmt.Errorf("it exports accept, reset or clone, so it has state and must also export %s", export.name)
		case function != nil && signatureOf(function).String() != export.String():
			return fmt.Errorf("export %s is %v, but must be %v", export.name, signatureOf(function), export.signature)
		}
	}
	if compiled.ExportedMemories()[abi.ExportMemory] == nil {
		return fmt.Errorf("not a sampler for ABI version 1: it does not export %s", abi.ExportMemory)
	}
	return nil
}

// describe reads what a plugin says of itself.
func (m *Module) describe(ctx context.Context, in *instance) error {
	name, err := in.callForSpan(ctx, in.lookUp(abi.ExportName))
	if err != nil {
		return err
	}
	// The name is printed in messages and logs, so it may hold nothing that acts on a terminal.
	m.name = string(name[:min(len(name), maxNameBytes+1)])
	if m.name == "" || len(name) > maxNameBytes || !utf8.Valid(name) || strings.ContainsFunc(m.name, notPrintable) {
		return fmt.Errorf("%s gave %q, but a name is 1 to %d bytes of printable UTF-8", abi.ExportName, m.name, maxNameBytes)
	}

	describe := in.lookUp(abi.ExportDescribe)
	if !describe.exists() {
		return nil
	}
	text, err := in.callForSpan(ctx, describe)
	if err != nil {
		return err
	}
	if len(text) > maxDescriptionBytes {
		return fmt.Errorf("%s gave %d bytes, over the limit of %d", abi.ExportDescribe, len(text), maxDescriptionBytes)
	}
	var description struct {
		Params   *json.RawMessage `json:"params"`
		OnDemand bool             `json:"on_demand"`
		Selects  *bool            `json:"selects"`
	}
	if err := json.Unmarshal(text, &description); err != nil {
		return fmt.Errorf("%s gave JSON that is not valid: %s", abi.ExportDescribe, summary(err))
	}
	m.onDemand, m.selects = description.OnDemand, description.Selects
	if description.Params != nil {
		if m.schema, err = params.Parse(*description.Params); err != nil {
			return fmt.Errorf("%s gave a params schema that is not valid: %s", abi.ExportDescribe, summary(err))
		}
	}
	return nil
}

func notPrintable(r rune) bool { return !unicode.IsPrint(r) }
