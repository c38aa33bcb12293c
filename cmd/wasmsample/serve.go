package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/engine/schedule"
	"github.com/wasmsample/wasmsample/internal/inspect/recording"
	"github.com/wasmsample/wasmsample/internal/preset"
	"github.com/wasmsample/wasmsample/internal/server"
	"github.com/wasmsample/wasmsample/internal/server/tenancy"
	"github.com/wasmsample/wasmsample/llama"
)

const (
	defaultServedContext = 4096
	maxEmbeddingTokens   = 2048
)

type serveFlags struct {
	modelFlags
	sandbox                               sandboxFlags
	database                              databaseFlag
	listen, alias, manifest               string
	noAuth, noModel                       bool
	slots, queue, cacheMiB                int
	readTimeout, drainDelay, drainTimeout time.Duration
	auditRetention                        time.Duration
}

func serveCommand() *cobra.Command {
	f := serveFlags{slots: 8, queue: 128, cacheMiB: 4096, readTimeout: 10 * time.Second, drainTimeout: time.Minute}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve OpenAI's API with each tenant's own samplers, and the playground",
		Long: "Serve OpenAI's API with each tenant's own samplers, and the playground at /. Until the first key is made\n" +
			"it needs none, and listens only on this machine. The log is JSON, on standard error.",
		Example: `  wasmsample serve
  curl localhost:8080/v1/chat/completions -d '{"messages": [{"role": "user", "content": "Hello"}]}'`,
		Args: cobra.NoArgs,
		RunE: commandBody(func(cmd *cobra.Command, _ []string) error { return f.run(cmd) }),
	}
	f.add(cmd, "to serve", "tokens that each sequence holds (default: 4096, within the model's)")
	f.sandbox.addRunFlags(cmd)
	f.database.add(cmd.Flags())
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "`ADDRESS` and port to listen on")
	flags.BoolVar(&f.noAuth, "no-auth", false, "until the first key is made, let anyone who reaches that address in without a key")
	flags.BoolVar(&f.noModel, "no-model", false, "serve only the playground, on a built-in recording (default: so if this build cannot load a model)")
	cmd.MarkFlagsMutuallyExclusive("model", "no-model")
	flags.Var(nameFlag{&f.alias}, "alias", "the model's name in the API (default: that of its file or repository)")
	flags.VarP(nameFlag{&f.manifest}, "manifest", "f", "`FILE` with the chain for a request that names none; its plugins must be bundled (default: llama-server's chain)")
	flags.Var(newCountFlag(&f.slots, 1, 256), "parallel", "sequences to decode at once")
	flags.Var(newCountFlag(&f.queue, 0, 1<<16), "queue", "sequences that may wait, of which a tenant gets a quarter")
	flags.Var(newCountFlag(&f.cacheMiB, 1, 1<<24), "chain-cache", "MiB of chains to keep compiled: in memory, by a generous estimate, and on disk")
	flags.Var(timeFlag{&f.readTimeout}, "read-timeout", "how long a client has for its headers, and for each 2 MiB of its body; it has thrice that to take a write")
	flags.Var(timeFlag{&f.drainDelay}, "drain-delay", "how long after SIGTERM to take new requests, while not ready")
	flags.Var(timeFlag{&f.drainTimeout}, "drain-timeout", "how long then to let requests finish")
	flags.Var(timeFlag{&f.auditRetention}, "audit-retention", "how long to keep each event of the audit trail, such as 90d (default: for ever)")
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command) error {
	ctx, level := cmd.Context(), slog.LevelInfo
	if verbose(cmd) {
		level = slog.LevelDebug
	}
	o := server.Options{AnyHost: f.noAuth, ReadTimeout: cmp.Or(f.readTimeout, 24*time.Hour), Logger: slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))}
	var err error
	o.Store, err = f.database.openToServe(ctx)
	if err != nil {
		return err
	}
	defer o.Store.Close()
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	if err != nil {
		return prefixError("--listen", err)
	}
	keyless := address.IP.IsLoopback() || f.noAuth
	if err := f.checkKeys(ctx, &o, keyless); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address) // a port that is taken is reported before a model is loaded
	if err != nil {
		return err
	}
	defer listener.Close()
	o.Tenancy = tenancy.Options{Manifests: f.sandbox.options(), CacheBytes: int64(f.cacheMiB) << 20, Keyless: keyless, AuditRetention: f.auditRetention}
	o.Tenancy.Manifests.CacheBytes = o.Tenancy.CacheBytes
	release, err := f.loadModel(cmd, &o)
	if err != nil {
		return err
	}
	defer release()
	if err := f.readManifest(cmd, &o); err != nil {
		return err
	}
	s := server.New(o)
	defer s.Close()
	if err := s.WarmUp(ctx); err != nil {
		return err
	}
	o.Logger.Info("listening", "url", "http://"+listener.Addr().String(), "model", o.ModelName, "parallel", f.slots, "context_size", o.Schedule.ContextSize,
		"secret_key_from", o.Store.KeySource())
	return s.Serve(ctx, listener, f.drainDelay, f.drainTimeout)
}

func (f *serveFlags) checkKeys(ctx context.Context, o *server.Options, keyless bool) error {
	unclaimed, err := o.Store.IsUnclaimed(ctx)
	switch {
	case err != nil:
		return err
	case unclaimed && !keyless:
		return fmt.Errorf("there is no key, so anyone who reaches %s could use the server; make one with `wasmsample tenant create NAME`, or give --no-auth", f.listen)
	case unclaimed:
		return nil
	}
	note, err := adoptionNote(ctx, o.Store)
	if note != "" {
		o.Logger.Warn(note)
	}
	return err
}

func (f *serveFlags) loadModel(cmd *cobra.Command, o *server.Options) (release func(), err error) {
	if f.noModel || !llama.Available && !cmd.Flags().Changed("model") {
		o.Logger.Warn("there is no model, so only the playground works, on a built-in recording")
		r := recording.BuiltIn()
		o.Recording, o.Schedule = r, schedule.Options{Slots: f.slots, ContextSize: len(r.Rows), VocabSize: r.Size(), Queue: f.queue}
		o.Tenancy.Manifests.Vocab, o.Tenancy.Manifests.CanRewind = r, true
		return func() {}, nil
	}
	model, path, err := f.loadSilently(cmd)
	if err != nil && !cmd.Flags().Changed("model") {
		return nil, fmt.Errorf("%w; with --no-model the playground works without one", err)
	} else if err != nil {
		return nil, err
	}
	o.Logger.Info("decoding", "device", model.Device())
	session := llama.SessionOptions{ContextSize: cmp.Or(f.contextSize, min(defaultServedContext, model.ContextSize())), Threads: f.threads}
	batcher, err := model.NewBatcher(f.slots, session)
	if err != nil {
		return nil, errors.Join(err, model.Close())
	}
	o.Defaults, err = preset.ReadDefaults(path)
	if err != nil {
		o.Logger.Warn("the model's recommended settings are not used", "error", err.Error())
	}
	o.Model, o.Decoder, o.ModelName = model, batcher, strings.ReplaceAll(cmp.Or(f.alias, strings.TrimSuffix(filepath.Base(f.model), ".gguf")), ":", "-")
	o.Schedule = schedule.Options{Slots: f.slots, ContextSize: session.ContextSize, VocabSize: model.Size(), Queue: f.queue}
	surroundings := &o.Tenancy.Manifests
	surroundings.Vocab, surroundings.ContextSize, surroundings.CanRewind = model, session.ContextSize, true

	var embedder *llama.Embedder // made on first use, since most servers never need its memory
	session.ContextSize = min(session.ContextSize, maxEmbeddingTokens)
	o.EmbeddingTokens, o.Embed = session.ContextSize, func(ctx context.Context, tokens []host.Token) (_ []float32, err error) {
		if embedder == nil {
			embedder, err = model.NewEmbedder(session)
			if err != nil {
				return nil, err
			}
		}
		return embedder.Embed(ctx, tokens)
	}
	return func() {
		batcher.Close()
		if embedder != nil {
			embedder.Close()
		}
		model.Close()
	}, nil
}

// readManifest loads it as a tenant's would be, so that it cannot fail only later.
func (f *serveFlags) readManifest(cmd *cobra.Command, o *server.Options) error {
	if f.manifest == "" {
		return nil
	}
	file, err := readChainFile(cmd, f.manifest)
	if err != nil {
		return err
	}
	options := o.Tenancy.Manifests
	options.Pull, options.Extism = nil, nil
	options.Resolve = func(context.Context, string) ([]byte, error) {
		return nil, errors.New("the server's own manifest can name only bundled plugins; upload this one, and store the manifest as a chain")
	}
	recipe, err := file.build(cmd, options)
	if err != nil {
		return err
	}
	o.Manifest = file.spec
	return recipe.Close()
}
