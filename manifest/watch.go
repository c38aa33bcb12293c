package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/sandbox/trial"
	"github.com/wasmsample/wasmsample/internal/source"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

var errWatcherClosed = errors.New("the watcher is closed")

// WatchOptions say how a manifest is watched. The zero value is fine.
type WatchOptions struct {
	// Interval is how often the manifest and its modules are read; the default is 200 ms. A change
	// is loaded once it has lasted an interval. If it is negative, only Reload looks.
	Interval time.Duration
	// OnChange is told of each change: nil if it took over, and else why the old recipe stays. It
	// runs on the watcher's goroutine, and must not call Close. By default errors are logged.
	OnChange func(err error)
	// Read, if set, gives the manifest's text in place of the file.
	Read func(ctx context.Context) ([]byte, error)
	// Parse, if set, reads that text in place of [ParseSpec].
	Parse func(path string, text []byte) (*Spec, error)
	// Changes are composed on each version of the manifest.
	Changes Changes
}

// A Watcher keeps a recipe current as its manifest and modules change. A new recipe is compiled and
// given a trial run before it takes over. It is safe for concurrent use.
type Watcher struct {
	path    string
	options Options
	watch   WatchOptions
	stop    context.CancelFunc
	stopped sync.WaitGroup

	current atomic.Pointer[Recipe] // nil once it is closed

	loading sync.Mutex
	inputs  *inputs // of the last load, whether or not it succeeded
}

// Watch loads a manifest, which must select a token, and follows it until Close. The context is
// only for this first load.
func Watch(ctx context.Context, path string, options Options, watch WatchOptions) (*Watcher, error) {
	if watch.Read == nil {
		watch.Read = func(context.Context) ([]byte, error) { return source.ReadFile(path, yamldoc.MaxBytes) }
	}
	if watch.Parse == nil {
		watch.Parse = ParseSpec
	}
	w := &Watcher{path: path, options: options, watch: watch}
	if err := w.load(ctx); err != nil {
		return nil, err
	}
	ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx))
	if watch.OnChange == nil {
		watch.OnChange = w.logFailure
	}
	if watch.Interval >= 0 {
		w.stopped.Go(func() { w.poll(ctx, cmp.Or(watch.Interval, 200*time.Millisecond), watch.OnChange) })
	}
	return w, nil
}

func (w *Watcher) logFailure(err error) {
	if err != nil {
		cmp.Or(w.options.Logger, slog.Default()).Warn("a changed manifest is not used", "error", err.Error())
	}
}

func (w *Watcher) poll(ctx context.Context, interval time.Duration, onChange func(error)) {
	var pending []uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		w.loading.Lock()
		digests, changed := w.inputs.look(ctx)
		settled := changed && slices.Equal(digests, pending)
		var err error
		pending = digests
		if settled {
			err = w.load(ctx)
		}
		w.loading.Unlock()
		if settled && ctx.Err() == nil {
			onChange(err)
		}
	}
}

// Reload loads the manifest now. If that fails, the old recipe stays.
func (w *Watcher) Reload(ctx context.Context) error {
	w.loading.Lock()
	defer w.loading.Unlock()
	if w.current.Load() == nil {
		return errWatcherClosed
	}
	return w.load(ctx)
}

func (w *Watcher) load(ctx context.Context) (err error) {
	defer func(earlier *inputs) {
		if err != nil && ctx.Err() != nil { // the change has not had its chance
			w.inputs = earlier
		}
	}(w.inputs)
	w.inputs = new(inputs)
	recipe, err := w.build(ctx)
	if err != nil {
		return err
	}
	if err := recipe.try(ctx); err != nil {
		return errors.Join(err, recipe.Close())
	}
	return w.current.Swap(recipe).release()
}

func (w *Watcher) build(ctx context.Context) (*Recipe, error) {
	text, err := w.inputs.read(ctx, w.watch.Read)
	if err != nil {
		return nil, err
	}
	spec, err := w.watch.Parse(w.path, text)
	if err != nil {
		return nil, err
	}
	previous := w.current.Load()
	b := builder{options: w.options, inputs: w.inputs}
	b.options.Reuse = append([]*Recipe{previous}, w.options.Reuse...)
	base, err := b.build(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer base.Close() // the composed recipe keeps what it needs
	return base.Compose(ctx, w.watch.Changes, previous)
}

func (r *Recipe) try(ctx context.Context) error {
	if err := r.CheckSelects(); err != nil {
		return err
	}
	chain, err := r.NewChain(ctx, 0)
	if err == nil {
		err = errors.Join(trial.Run(ctx, chain, r.env, true), chain.Close())
	}
	if err != nil {
		return fmt.Errorf("%s: it fails a trial run: %w", r.path, err)
	}
	return nil
}

// hold returns the current recipe, which stays open until release.
func (w *Watcher) hold() (*Recipe, error) {
	for {
		r := w.current.Load()
		if r == nil {
			return nil, errWatcherClosed
		}
		if r.retain() { // it fails only if another has just taken over
			return r, nil
		}
	}
}

// Ignored is [Recipe.Ignored] for the current recipe.
func (w *Watcher) Ignored() []Override {
	if r := w.current.Load(); r != nil {
		return r.Ignored()
	}
	return nil
}

// Seed returns the current manifest's seed, as [Recipe.Seed] does.
func (w *Watcher) Seed() int64 {
	if r := w.current.Load(); r != nil {
		return r.Seed()
	}
	return host.RandomSeed
}

// Close stops watching. Sequences that are running go on.
func (w *Watcher) Close() error {
	w.stop()
	w.stopped.Wait()
	w.loading.Lock()
	defer w.loading.Unlock()
	return w.current.Swap(nil).release()
}
