package tenancy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/manifest"
)

// hideSecrets removes the secret parameters from a spec, and lists their paths in its Hidden.
func hideSecrets(spec *manifest.Spec, stages []manifest.Resolved) error {
	for i, stage := range stages {
		if stage.Wasm == "" || stage.Schema == nil {
			continue
		}
		schema, err := params.Parse(stage.Schema)
		if err != nil {
			return err
		}
		spec.Hidden = append(spec.Hidden, schema.Hide(spec.Stages[i].Params, i)...)
	}
	return nil
}

// withHiddenIn adds hidden_in to a revision's shown manifest, so that the manifest can be posted back by
// itself. The key is not stored, since a chain can be adopted under another name.
func withHiddenIn(revision store.Revision) (store.Revision, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(revision.Shown, &members); err != nil {
		return revision, err
	}
	if members["hidden"] == nil {
		return revision, nil
	}
	members["hidden_in"] = json.RawMessage(params.JSON(fmt.Sprint(revision.Chain, "@", revision.Number)))
	shown, err := json.Marshal(members)
	revision.Shown = shown
	return revision, err
}

// parsePosted reads a manifest, or a whole revision as it was shown, and restores its hidden values.
func (s *Service) parsePosted(ctx context.Context, c *Caller, text []byte) (*manifest.Spec, error) {
	var revision struct {
		Chain    string
		Revision int64
		Manifest json.RawMessage
	}
	err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &revision)
	isRevision := err == nil && revision.Chain != "" && revision.Manifest != nil
	if isRevision {
		text = revision.Manifest
	}
	spec, err := manifest.ParseSpec(manifestName, text)
	if err != nil {
		return nil, ChainProblem(err)
	}
	if isRevision && spec.HiddenIn == "" {
		spec.HiddenIn = fmt.Sprint(revision.Chain, "@", revision.Revision)
	}
	if len(spec.Hidden) == 0 {
		return spec, nil
	}
	return spec, s.restoreHidden(ctx, c, spec)
}

// restoreHidden copies each hidden value from the revision that has it. A secret goes only to the module
// that had it.
func (s *Service) restoreHidden(ctx context.Context, c *Caller, spec *manifest.Spec) error {
	source, reason, err := s.sourceOfHidden(ctx, c, spec.HiddenIn)
	if err != nil {
		return err
	}
	restorer := newRestorer(c, source, spec)
	var lost []string
	for _, path := range spec.Hidden {
		isRestored := restorer.restore(path)
		if !isRestored {
			lost = append(lost, path)
		}
	}
	if lost != nil {
		p := problem.New(http.StatusBadRequest, "hidden_values_missing",
			"the hidden values %.300q cannot be kept: %s; give each its value, or remove it from hidden",
			strings.Join(lost, ", "), reason)
		p.Param = "hidden"
		return p
	}
	spec.Hidden = nil
	return nil
}

// sourceOfHidden returns the referenced revision with its secrets, or an empty spec if there is none. It
// also returns the reason to give for any value that cannot be restored from it.
func (s *Service) sourceOfHidden(
	ctx context.Context, c *Caller, reference string,
) (source *manifest.Spec, reason string, err error) {
	if !strings.Contains(reference, "@") {
		return new(manifest.Spec), "hidden_in must name the revision that has them, as NAME@REVISION", nil
	}
	pick, err := s.Pick(ctx, c, reference, "")
	if missing, ok := errors.AsType[*problem.Problem](err); ok {
		return new(manifest.Spec), missing.Message, nil
	}
	if err != nil {
		return nil, "", err
	}
	source, err = pick.spec()
	reason = "the stage's module is not the one in " + reference + ", or that stage cannot be told from another"
	return source, reason, err
}

// A restorer copies hidden values from a stored revision to a posted copy of it, which may have been edited.
type restorer struct {
	source, posted *manifest.Spec
	// These map each module's digest to the indices of its stages.
	sourceStages, postedStages map[string][]int
}

func newRestorer(c *Caller, source, posted *manifest.Spec) restorer {
	stagesByModule := func(spec *manifest.Spec) map[string][]int {
		stages := map[string][]int{}
		for i, stage := range spec.Stages {
			if stage.Wasm != "" {
				digest := parseReference(stage.Wasm).currentDigest(c)
				stages[digest] = append(stages[digest], i)
			}
		}
		return stages
	}
	return restorer{
		source:       source,
		posted:       posted,
		sourceStages: stagesByModule(source),
		postedStages: stagesByModule(posted),
	}
}

// restore copies one hidden value, unless the posted spec gives its own. It reports whether the posted spec
// then has the value.
func (r restorer) restore(path string) bool {
	index, param, ok := params.ParseHiddenPath(path)
	if !ok {
		return false
	}
	target, isSameModule := r.counterpart(index)
	if !isSameModule {
		return index < len(r.posted.Stages) && r.posted.Stages[index].Params[param] != nil
	}
	stage := &r.posted.Stages[target]
	if _, isGiven := stage.Params[param]; isGiven {
		return true
	}
	value, ok := r.source.Stages[index].Params[param]
	if !ok {
		return false
	}
	if stage.Params == nil {
		stage.Params = host.Params{}
	}
	stage.Params[param] = value
	return true
}

// counterpart finds the posted stage that corresponds to a stage of the source. If a module has only one
// stage, that may have moved. If it has several, they must be where they were, or they could get each
// other's values.
func (r restorer) counterpart(index int) (target int, ok bool) {
	if index >= len(r.source.Stages) || r.source.Stages[index].Wasm == "" {
		return 0, false
	}
	digest := r.source.Stages[index].SHA256
	before, after := r.sourceStages[digest], r.postedStages[digest]
	if len(before) == 1 && len(after) == 1 {
		return after[0], true
	}
	return index, slices.Equal(before, after)
}
