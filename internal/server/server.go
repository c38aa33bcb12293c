// Package server is the HTTP side of `wasmsample serve`. docs/server.md describes it, and
// openapi.yaml each route.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/engine/schedule"
	"github.com/wasmsample/wasmsample/internal/inspect/recording"
	"github.com/wasmsample/wasmsample/internal/preset"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/internal/server/tenancy"
	"github.com/wasmsample/wasmsample/llama"
)

// A Model is a [llama.Model].
type Model interface {
	host.Vocab
	RawPrompt(text string) ([]host.Token, error)
	Chat(messages []llama.Message) ([]host.Token, error)
}

// Options are all required, but for Manifest and Recording.
type Options struct {
	// Recording, if set, serves traces in place of Model, Decoder and Embed. Nothing else then generates.
	Recording *recording.Recording
	Model     Model
	ModelName string
	Decoder   schedule.Model
	// Embed is called for one text at a time, of at most EmbeddingTokens.
	Embed           func(ctx context.Context, tokens []host.Token) ([]float32, error)
	EmbeddingTokens int
	// Defaults make the chain of a request that names none, unless there is a Manifest for that.
	Defaults preset.Defaults
	Manifest []byte

	Schedule schedule.Options
	Store    *store.Store
	Tenancy  tenancy.Options
	// AnyHost lets a request with no key name a host other than this machine.
	AnyHost bool
	// ReadTimeout is how long a client may take to send a request, or to take one write of the answer.
	ReadTimeout time.Duration
	Logger      *slog.Logger
}

// A Server is an [http.Handler].
type Server struct {
	Options
	http.Handler
	tenants   *tenancy.Service
	scheduler *schedule.Scheduler
	metrics   *metrics
	rows      *rowCache
	started   time.Time
	draining  atomic.Bool
}

// New starts one, which Close stops.
func New(options Options) *Server {
	s := &Server{Options: options, scheduler: schedule.New(options.Decoder, options.Schedule), started: time.Now()}
	s.metrics, s.rows = newMetrics(s), newRowCache(options.Schedule.VocabSize)
	options.Tenancy.Observer, options.Tenancy.Logger = observer{s.metrics, s.rows}, s.Logger
	s.tenants = tenancy.New(options.Store, options.Tenancy)
	s.Handler = s.router()
	return s
}

// An observer is what the server keeps of each tenant.
type observer struct {
	*metrics
	rows *rowCache
}

func (o observer) ForgetTenant(id string) {
	for _, key := range o.rows.Keys() {
		if key.tenant == id {
			o.rows.Remove(key)
		}
	}
}

// WarmUp decodes a token, which pages the weights in before a client has to wait for that.
func (s *Server) WarmUp(ctx context.Context) error {
	if s.Recording != nil {
		return nil
	}
	sequences, err := s.scheduler.Enqueue(schedule.Owner{Running: 1}, nil)
	if err != nil {
		return err
	}
	defer sequences[0].Close()
	_, err = sequences[0].Append(ctx, []host.Token{0}, 1)
	return err
}

// Close frees all but the model and the store.
func (s *Server) Close() {
	s.scheduler.Close()
	s.tenants.Close()
}

var errShuttingDown = problem.New(http.StatusServiceUnavailable, "shutting_down", "the server is shutting down")

// Serve answers until ctx ends. It is then no longer ready, but takes requests for the delay, so that
// a balancer can notice. It then lets those under way finish, for as long as the timeout.
func (s *Server) Serve(ctx context.Context, listener net.Listener, delay, timeout time.Duration) error {
	requests, cut := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cut(nil)
	server := &http.Server{
		Handler: s, ReadHeaderTimeout: s.ReadTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		BaseContext: func(net.Listener) context.Context { return requests }, ErrorLog: slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.draining.Store(true)
	s.Logger.Info("draining")
	time.Sleep(delay)
	defer time.AfterFunc(timeout, func() {
		cut(errShuttingDown)
	}).Stop()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout+2*time.Second) // to tell those that are cut
	defer cancel()
	if err := server.Shutdown(last); errors.Is(err, context.DeadlineExceeded) {
		return server.Close()
	}
	return nil
}

func (s *Server) ready(x *exchange) (any, error) {
	ctx, cancel := context.WithTimeout(x.Context(), 2*time.Second)
	defer cancel()
	if s.draining.Load() {
		return nil, problem.New(http.StatusServiceUnavailable, "shutting_down", "the server is draining")
	} else if s.Store.Ping(ctx) != nil {
		return nil, problem.New(http.StatusServiceUnavailable, "no_database", "the database does not answer")
	}
	return healthy(x)
}

func healthy(*exchange) (any, error) { return object{"status": "ok"}, nil }
