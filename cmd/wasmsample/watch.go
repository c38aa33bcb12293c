package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/preset"
	"github.com/wasmsample/wasmsample/manifest"
)

// A sequence is a chain that may follow its manifest.
type sequence struct {
	*host.Chain
	randomSeed bool
	// follow is called between tokens. It is nil without --watch.
	follow  func(ctx context.Context, prompt, generated []host.Token)
	watcher io.Closer
}

func (s *sequence) Close() error {
	if s.watcher != nil {
		return errors.Join(s.watcher.Close(), s.Chain.Close())
	}
	return s.Chain.Close()
}

func (f *chainFlags) watchedSequence(cmd *cobra.Command, p plan, options manifest.Options) (*sequence, error) {
	if info, err := os.Stat(f.manifest); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: only a regular file can be watched", f.manifest)
	}
	cmd.SetErr(&lockedWriter{w: cmd.ErrOrStderr()})
	options.Logger = logger(cmd)
	watcher, err := manifest.Watch(cmd.Context(), f.manifest, options, manifest.WatchOptions{
		Read: rereader(cmd, p),
		OnChange: func(err error) {
			if err != nil {
				cmd.PrintErrln("warning: a change is not used, and the old chain stays:", err)
			} else {
				cmd.PrintErrln("note: reloaded", f.manifest)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	seed := f.seed.or(watcher.Seed())
	running, err := watcher.NewSequence(cmd.Context(), seed)
	if err != nil {
		return nil, errors.Join(err, watcher.Close())
	}
	return &sequence{running.Chain, seed == host.RandomSeed, func(ctx context.Context, prompt, generated []host.Token) {
		if _, err := running.Update(ctx, prompt, generated); err != nil && ctx.Err() == nil {
			cmd.PrintErrln("warning: the new chain failed on the text so far, and the old one stays:", err)
		}
	}, watcher}, nil
}

// rereader reads a manifest or a preset again. It reports on a preset only when that has changed.
func rereader(cmd *cobra.Command, last plan) func(context.Context) ([]byte, error) {
	return func(context.Context) ([]byte, error) {
		file, err := os.Open(last.name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		p, content, err := preset.Read(last.name, file, "")
		if errors.Is(err, preset.ErrNotAPreset) {
			return content, nil
		} else if err != nil {
			return nil, err
		}
		if text := p.Manifest(); !bytes.Equal(text, last.text) {
			last.text = text
			report(cmd, p)
		}
		return last.text, nil
	}
}

// A lockedWriter is shared with the watcher's goroutine.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}
