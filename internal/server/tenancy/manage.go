package tenancy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/bundled"
	"github.com/wasmsample/wasmsample/internal/devkit/describe"
	"github.com/wasmsample/wasmsample/internal/params"
	"github.com/wasmsample/wasmsample/internal/sandbox/contract"
	"github.com/wasmsample/wasmsample/internal/sandbox/trial"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/internal/source"
	"github.com/wasmsample/wasmsample/manifest"
)

// MaxUploadBytes bounds a module.
const MaxUploadBytes = 16 << 20

// Upload compiles a module, and stores it if it is a plugin within the tenant's limits.
func (s *Service) Upload(ctx context.Context, c *Caller, name string, code []byte) (store.Plugin, error) {
	about := describe.NewPlugin(code, nil)
	if err := s.compile(ctx, c, true, func() error {
		given := s.options.Manifests
		module, err := wasm.Compile(ctx, code, wasm.Options{CacheDir: given.CacheDir, CacheBytes: given.CacheBytes, Precompile: given.Precompile, Limits: s.ceilings(c)})
		if err == nil {
			about.Learn(module.Describe())
			return module.Close()
		} else if contract.IsExtism(code) {
			err = errors.New(contract.WhyTrust + "; a server runs none")
		}
		return cmp.Or[error](ctx.Err(), problem.New(http.StatusBadRequest, "invalid_plugin", "%v", err))
	}); err != nil {
		return store.Plugin{}, err
	}
	text, err := json.Marshal(about)
	if err == nil {
		err = s.PutPlugin(ctx, c.Change, store.Plugin{Name: name, SHA256: about.SHA256, About: text}, code)
	}
	if err != nil {
		return store.Plugin{}, err
	}
	versions, err := s.Plugins(ctx, c.Tenant.ID, name)
	return append(versions, store.Plugin{})[0], err
}

// A document is a manifest as it is stored or shown.
type document struct {
	Version int                 `json:"version"`
	Seed    *int64              `json:"seed,omitempty"`
	Stages  []manifest.Resolved `json:"stages"`
	// Hidden names the parameters that are left out. No manifest has this key, so a copy cannot be stored without them by mistake.
	Hidden []string `json:"hidden,omitempty"`
}

func (d document) withoutSecrets() (document, error) {
	d.Stages = slices.Clone(d.Stages)
	for i, stage := range d.Stages {
		if stage.Schema == nil {
			continue
		}
		schema, err := params.Parse(stage.Schema)
		if err != nil {
			return document{}, err
		}
		d.Stages[i].Params = maps.Clone(stage.Params)
		d.Hidden = append(d.Hidden, schema.Hide(d.Stages[i].Params, i)...)
	}
	return d, nil
}

// AddRevision stores a manifest with its plugins pinned and its defaults filled in, if that form of
// it passes a trial.
func (s *Service) AddRevision(ctx context.Context, c *Caller, chain string, text []byte, activate bool) (store.Revision, error) {
	l, err := s.load(ctx, c, text, false)
	if err != nil {
		return store.Revision{}, err
	}
	defer s.recipes.release(l)
	d, draft := document{Version: 1, Stages: slices.Clone(l.stages)}, store.Draft{Chain: chain, Bundled: map[string][]byte{}, Activate: activate}
	if l.Seed() != host.RandomSeed {
		d.Seed = new(l.Seed())
	}
	for i, stage := range d.Stages {
		named, _, _ := strings.Cut(stage.Wasm, "@")
		if name, isUpload := strings.CutPrefix(named, uploadScheme); isUpload {
			draft.Uploads = append(draft.Uploads, store.Plugin{Name: name, SHA256: stage.SHA256})
		} else if code, _ := bundled.Module(strings.TrimPrefix(named, bundledScheme)); digestOf(code) == stage.SHA256 {
			draft.Bundled[stage.SHA256] = code
		}
		if stage.Wasm != "" && source.IsBundled(named) {
			named = bundledScheme + named
		}
		if stage.Wasm != "" {
			d.Stages[i].Wasm = named + "@" + stage.SHA256
		}
	}
	shown, err := d.withoutSecrets()
	if err != nil {
		return store.Revision{}, err
	}
	draft.Shown, err = json.Marshal(shown)
	if err != nil {
		return store.Revision{}, err
	}
	draft.Manifest, err = json.Marshal(d)
	if err != nil {
		return store.Revision{}, err
	}
	if err := s.try(ctx, c, draft.Manifest); err != nil {
		return store.Revision{}, err
	}
	return s.Store.AddRevision(ctx, c.Change, draft)
}

// try loads a draft as the revision that it will be, so that its first request finds it loaded.
func (s *Service) try(ctx context.Context, c *Caller, text []byte) error {
	sampler, err := s.Sampler(ctx, c, Manifests{Chain: text, IsStored: true})
	if err != nil {
		return err
	}
	defer sampler.Close()
	sampler.mayQuarantine.Store(false) // a fault only refuses the draft
	chain, err := sampler.NewChain(ctx, 0)
	if err == nil {
		defer chain.Close()
		err = trial.Run(ctx, chain, host.Env{Vocab: s.options.Manifests.Vocab}, false)
	}
	if err != nil && ctx.Err() == nil {
		return problem.New(http.StatusBadRequest, "invalid_manifest", "the manifest fails a trial on made-up logits: %v", err)
	}
	return err
}

// Pick returns a revision's manifest, by a chain's name or by name@revision. A user who gives a name
// keeps to one side of a split.
func (s *Service) Pick(ctx context.Context, c *Caller, reference, user string) (chain string, revision int64, text []byte, err error) {
	chain, number, isPinned := strings.Cut(reference, "@")
	revision, err = strconv.ParseInt(number, 10, 64)
	if store.CheckName(chain) != nil || isPinned && err != nil {
		// It is not shown, since it may be a manifest with secrets.
		return "", 0, nil, problem.New(http.StatusNotFound, "chain_not_found", "there is no such chain; name one as NAME or NAME@REVISION")
	}
	if !isPinned {
		found, err := s.Chain(ctx, c.Tenant.ID, chain)
		if err != nil {
			return "", 0, nil, err
		} else if len(found.Traffic) == 0 {
			return "", 0, nil, problem.New(http.StatusConflict, "no_active_revision", "no revision of the chain %q is active; ask for one as %[1]s@1, or set its traffic", chain)
		}
		revision = draw(found.Traffic, chain, user)
	}
	stored, err := s.Manifest(ctx, c.Tenant.ID, chain, revision)
	return chain, revision, []byte(stored), err
}

func draw(split store.Split, chain, user string) int64 {
	place, total := rand.Float64(), 0.0
	if user != "" {
		place = rand.New(rand.NewChaCha8(sha256.Sum256([]byte(chain + " " + user)))).Float64()
	}
	for _, share := range split {
		total += share.Weight
	}
	place *= total
	for _, share := range split {
		place -= share.Weight
		if place < 0 {
			return share.Revision
		}
	}
	return split[len(split)-1].Revision
}
