package manifest

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/seed"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

const maxStages = 256

// A document is a manifest whose shape is right. Its stages have not been looked up.
type document struct {
	*yamldoc.Source
	seed   int64
	stages []stageSpec
}

type stageSpec struct {
	name     string // of a native stage, or the reference to a plugin
	isPlugin bool
	params   host.Params
	sha256   string
	limits   wasm.Limits
	asked    map[string]string // the limits as they were written
	skip     bool
	trusted  bool

	nodes map[string]*yaml.Node // by key, for their lines
	at    *yaml.Node            // the name
}

func parseDocument(path string, text []byte, mostStages int) (*document, error) {
	mostStages = min(cmp.Or(mostStages, maxStages), maxStages)
	doc := &document{Source: &yamldoc.Source{Path: path, Kind: "manifest"}, seed: host.RandomSeed}
	root, err := doc.Root(text)
	if err != nil {
		return nil, err
	}
	fields, err := doc.Fields(root, "a manifest", "version", "seed", "stages", "$schema")
	if err != nil {
		return nil, err
	}
	if version := fields["version"]; version != nil && version.Value != "1" && version.Value != "1.0" {
		return nil, doc.ErrorAt(version, "version %.20q is not supported; this release reads version 1", version.Value)
	}
	if node := fields["seed"]; node != nil {
		doc.seed, err = seed.Parse(strings.TrimSuffix(node.Value, ".0"))
		if err != nil {
			return nil, doc.ErrorAt(node, "%w", err)
		}
	}
	switch stages := fields["stages"]; {
	case stages == nil || stages.Kind != yaml.SequenceNode || len(stages.Content) == 0:
		return nil, doc.ErrorAt(yamldoc.Locate(root, []string{"stages"}), "stages must be a list of at least one stage, such as `- native: dist`")
	case len(stages.Content) > mostStages:
		return nil, doc.ErrorAt(stages, "there are %d stages, over the limit of %d", len(stages.Content), mostStages)
	}
	for _, node := range fields["stages"].Content {
		spec, err := doc.parseStage(yamldoc.Follow(node))
		if err != nil {
			return nil, err
		}
		doc.stages = append(doc.stages, spec)
	}
	return doc, nil
}

func (doc *document) parseStage(node *yaml.Node) (spec stageSpec, err error) {
	if node.Kind != yaml.MappingNode {
		return spec, doc.ErrorAt(node, "a stage must be a map, such as `native: dist` or `wasm: xtc`")
	}
	spec.nodes, err = doc.Fields(node, "a stage", "native", "wasm", "params", "sha256", "limits", "on_fault", "trusted")
	if err != nil {
		return spec, err
	}
	spec.at, spec.isPlugin = spec.nodes["native"], spec.nodes["wasm"] != nil
	if spec.isPlugin == (spec.at != nil) {
		return spec, doc.ErrorAt(node, "a stage needs exactly one of the keys native and wasm")
	}
	if spec.isPlugin {
		spec.at = spec.nodes["wasm"]
	}
	spec.name, err = doc.Text(spec.at, "a stage's name")
	if err != nil {
		return spec, err
	}
	if given := spec.nodes["params"]; given != nil {
		if given.Kind != yaml.MappingNode {
			return spec, doc.ErrorAt(given, "params must be a map, such as `{k: 40}`")
		}
		value, err := doc.Value(given, 0)
		if err != nil {
			return spec, err
		}
		spec.params = value.(map[string]any)
	}
	for _, key := range []string{"sha256", "limits", "on_fault", "trusted"} {
		if spec.nodes[key] != nil && !spec.isPlugin {
			return spec, doc.ErrorAt(yamldoc.Locate(node, []string{key}), "%s applies only to a wasm stage", key)
		}
	}
	return spec, doc.parseSandbox(&spec)
}

var sha256Hex = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)

func (doc *document) parseSandbox(spec *stageSpec) error {
	if node := spec.nodes["sha256"]; node != nil {
		if !sha256Hex.MatchString(node.Value) {
			return doc.ErrorAt(node, "sha256 must be 64 hexadecimal digits")
		}
		spec.sha256 = strings.ToLower(node.Value)
	}
	if node := spec.nodes["on_fault"]; node != nil {
		spec.skip = node.Value == "skip"
		if !spec.skip && node.Value != "fail" {
			return doc.ErrorAt(node, "on_fault must be fail or skip, but is %.20q", node.Value)
		}
	}
	if node := spec.nodes["trusted"]; node != nil && (node.ShortTag() != "!!bool" || node.Decode(&spec.trusted) != nil) {
		return doc.ErrorAt(node, "trusted must be true or false, but is %.20q", node.Value)
	}
	if spec.nodes["limits"] == nil {
		return nil
	}
	limits, err := doc.Entries(spec.nodes["limits"], "limits", 0)
	spec.asked = map[string]string{}
	for _, limit := range limits {
		spec.asked[limit.Key.Value] = limit.Value.Value
		if err := spec.limits.Set(limit.Key.Value, limit.Value.Value); err != nil {
			return doc.ErrorAt(limit.Key, "%w", err)
		}
	}
	return err
}
