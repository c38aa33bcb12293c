package describe

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/wasmsample/wasmsample/abi"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
	"github.com/wasmsample/wasmsample/internal/sandbox/meter"
)

// A Plugin is what can be told of a module. Without [Plugin.Learn], that is what its bytes show.
type Plugin struct {
	Name        string          `json:"name,omitempty"`
	Version     string          `json:"version,omitempty"`
	Description string          `json:"description,omitempty"`
	SHA256      string          `json:"sha256"`
	Size        int             `json:"size"`
	ABI         string          `json:"abi"`
	Signed      bool            `json:"signed"` // by any key, and not verified
	Selects     *bool           `json:"selects,omitempty"`
	OnDemand    bool            `json:"on_demand,omitempty"`
	HasState    bool            `json:"has_state,omitempty"`
	Rewind      int             `json:"rewind,omitempty"`
	Params      json.RawMessage `json:"params,omitempty"`
	Imports     []string        `json:"imports"`
}

// NewPlugin runs nothing.
func NewPlugin(code, signature []byte) *Plugin {
	p := &Plugin{SHA256: fmt.Sprintf("%x", sha256.Sum256(code)), Size: len(code), ABI: "core", Signed: signature != nil, Imports: []string{}}
	if contract.IsExtism(code) {
		p.ABI = "extism"
	}
	for _, i := range meter.Imports(code) {
		p.Imports = append(p.Imports, i.String())
	}
	return p
}

// Learn adds what the plugin says of itself.
func (p *Plugin) Learn(d wasm.Description) {
	p.Name, p.Version, p.Description, p.Params = d.Name, d.Version, d.Summary, d.Params
	p.Selects, p.OnDemand, p.HasState, p.Rewind = d.Selects, d.OnDemand, d.HasState, d.Rewind
}

func (p *Plugin) traits() string {
	traits := []string{p.ABI + " ABI"}
	for _, trait := range []struct {
		holds bool
		text  string
	}{
		{p.Selects != nil && *p.Selects, "selects the token"}, {p.OnDemand, "loads candidates on demand"}, {p.HasState, "has state"},
		{p.Rewind > 0, fmt.Sprintf("takes back up to %d tokens", p.Rewind)}, {p.Signed, "has a signature, which `plugin verify` checks"},
	} {
		if trait.holds {
			traits = append(traits, trait.text)
		}
	}
	return strings.Join(traits, "; ")
}

// WriteText writes it for a terminal.
func (p *Plugin) WriteText(w io.Writer) error {
	var text strings.Builder
	for _, line := range [][2]string{
		{"name", p.Name}, {"version", p.Version}, {"description", p.Description},
		{"sha256", p.SHA256}, {"size", humanize.IBytes(uint64(p.Size))}, {"kind", p.traits()},
	} {
		if line[1] != "" {
			const label = "             "
			text.WriteString(line[0] + indented(line[1], label)[len(line[0]):])
		}
	}
	if p.Params != nil {
		schema, err := readSchema(p.Params)
		if err != nil {
			return err
		}
		text.WriteString("parameters\n" + cmp.Or(Stage{schema: schema}.parametersText(), "    none\n"))
	} else if p.Name != "" {
		text.WriteString("parameters\n    not declared, so any are passed on\n")
	}
	var names []string
	for _, name := range p.Imports {
		names = append(names, contract.Printable(strings.TrimPrefix(name, abi.ImportModule+".")))
	}
	text.WriteString("imports\n" + indented(cmp.Or(strings.Join(names, ", "), "none"), "    "))
	_, err := io.WriteString(w, text.String())
	return err
}
