package tenancy

import (
	"context"
	"time"
)

func (s *Service) saveTokens() {
	counts := map[string]int64{}
	accounts := map[string]*account{}
	s.mu.Lock()
	for id, a := range s.accounts {
		if count := a.usedTokens.Load() - a.savedTokens.Load(); count > 0 {
			counts[id] = count
			accounts[id] = a
		}
	}
	s.mu.Unlock()
	if len(counts) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if err := s.AddTokens(ctx, counts); err != nil {
		s.options.Logger.Warn("the counts of tokens are not saved yet", "error", err.Error())
		return
	}
	for id, count := range counts {
		accounts[id].savedTokens.Add(count)
	}
}
