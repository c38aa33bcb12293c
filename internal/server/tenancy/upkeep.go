package tenancy

import (
	"context"
	"time"
)

// sweepInterval is how often a replica looks for deleted tenants, and prunes the audit trail.
const sweepInterval = time.Minute

// runUpkeep does the periodic work until ctx ends.
func (s *Service) runUpkeep(ctx context.Context) {
	saving, sweeping := time.NewTicker(callerTTL/2), time.NewTicker(sweepInterval)
	defer saving.Stop()
	defer sweeping.Stop()
	s.pruneAudit(ctx)
	for {
		select {
		case <-ctx.Done():
			s.saveTokens()
			return
		case <-saving.C:
			s.saveTokens()
		case <-sweeping.C:
			s.ForgetDeleted(ctx)
			s.pruneAudit(ctx)
		}
	}
}

func (s *Service) pruneAudit(ctx context.Context) {
	if s.options.AuditRetention == 0 {
		return
	}
	err := s.PruneAudit(ctx, time.Now().Add(-s.options.AuditRetention))
	if err != nil && ctx.Err() == nil {
		s.options.Logger.Warn("the audit trail is not pruned yet", "error", err.Error())
	}
}

// ForgetDeleted frees what is kept of each tenant that has been deleted, by any replica or command,
// once its requests have ended and their tokens are saved.
func (s *Service) ForgetDeleted(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	deleted, err := s.DeletedTenants(ctx)
	if err != nil {
		return // the next call tries again
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range deleted {
		a := s.accounts[id]
		if a == nil || a.requestsUnderWay > 0 || a.usedTokens.Load() != a.savedTokens.Load() {
			continue
		}
		delete(s.accounts, id)
		s.callers = map[string]cachedCaller{}
		s.cache.evictTenant(id)
		s.options.Observer.ForgetTenant(id)
		if name := *a.name.Load(); !s.hasAccountNamed(name) {
			s.options.Observer.ForgetName(name)
		}
	}
}

func (s *Service) hasAccountNamed(name string) bool {
	for _, a := range s.accounts {
		if *a.name.Load() == name {
			return true
		}
	}
	return false
}
