package tenancy

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
)

// quarantineRetryPause follows a failed attempt to save a quarantine.
const quarantineRetryPause = time.Second

// quarantine takes effect on this replica at once. It is saved in the background, so no sequence waits for the store.
func (s *Service) quarantine(tenant store.Tenant, digest string) {
	s.quarantines.add(tenantModule{tenant.ID, digest}, func(ctx context.Context) {
		if err := s.saveQuarantine(ctx, tenant, digest); err != nil {
			s.options.Logger.Error("a quarantine was never saved", "tenant", tenant.Name, "sha256", digest)
		}
	})
	s.Changed()
}

// saveQuarantine tries until ctx ends.
func (s *Service) saveQuarantine(ctx context.Context, tenant store.Tenant, digest string) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, saveTimeout)
		err := s.Quarantine(attempt, store.Change{Actor: "server", Tenant: tenant}, digest)
		cancel()
		_, isDeleted := errors.AsType[*problem.Problem](err)
		if err == nil || isDeleted {
			return nil
		}
		s.options.Logger.Warn("a quarantine is not saved yet", "tenant", tenant.Name, "error", err.Error())
		select {
		case <-time.After(quarantineRetryPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// readUploads is like [store.Store.Latest], but includes the quarantines that are not saved yet.
func (s *Service) readUploads(
	ctx context.Context, tenant string,
) (digests map[string]string, quarantined map[string]bool, err error) {
	pending := s.quarantines.list() // read first, so that one that is saved meanwhile is not missed
	digests, quarantined, err = s.Latest(ctx, tenant)
	if err != nil {
		return nil, nil, err
	}
	for _, u := range pending {
		if u.tenant == tenant {
			quarantined[u.digest] = true
		}
	}
	return digests, quarantined, nil
}

// A tenantModule identifies one tenant's copy of a module.
type tenantModule struct{ tenant, digest string }

// pendingQuarantines are those that this replica has imposed, and is still saving.
type pendingQuarantines struct {
	ctx    context.Context // of the saves
	cancel func()
	saving sync.WaitGroup

	mu       sync.Mutex
	uploads  []tenantModule
	isClosed bool
}

func newPendingQuarantines() *pendingQuarantines {
	ctx, cancel := context.WithCancel(context.Background())
	return &pendingQuarantines{ctx: ctx, cancel: cancel}
}

// add starts save on a goroutine, and lists the upload until save returns.
func (p *pendingQuarantines) add(u tenantModule, save func(context.Context)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed || slices.Contains(p.uploads, u) {
		return
	}
	p.uploads = append(p.uploads, u)
	p.saving.Go(func() {
		save(p.ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.uploads = slices.DeleteFunc(p.uploads, func(other tenantModule) bool { return other == u })
	})
}

func (p *pendingQuarantines) list() []tenantModule {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.uploads)
}

// close waits for the saves, and cancels those that outlast ctx.
func (p *pendingQuarantines) close(ctx context.Context) {
	p.mu.Lock()
	p.isClosed = true
	p.mu.Unlock()
	context.AfterFunc(ctx, p.cancel)
	p.saving.Wait()
}
