package server

import (
	"net/http"

	"github.com/wasmsample/wasmsample/internal/server/store"
)

// onTenant looks up the tenant in an operator's route.
func (s *Server) onTenant(handle func(*exchange, store.Change) (any, error)) func(*exchange) (any, error) {
	return func(x *exchange) (any, error) {
		tenant, err := s.Store.Tenant(x.Context(), x.name())
		if err != nil {
			return nil, err
		}
		return handle(x, store.Change{Actor: x.caller.Actor, Tenant: tenant})
	}
}

func onOperator(handle func(*exchange, store.Change) (any, error)) func(*exchange) (any, error) {
	return func(x *exchange) (any, error) { return handle(x, x.caller.Change) }
}

func (s *Server) listOwnKeys(x *exchange) (any, error) { return list(s.Store.Keys(x.Context(), "")) }

func (s *Server) listTenants(x *exchange) (any, error) { return list(s.Store.Tenants(x.Context())) }

func (s *Server) createTenant(x *exchange) (any, error) {
	body := struct {
		Name   string       `json:"name"`
		Quotas store.Quotas `json:"quotas"`
	}{Quotas: store.DefaultQuotas}
	if err := x.decode(&body); err != nil {
		return nil, err
	}
	tenant, key, err := s.Store.CreateTenant(x.Context(), x.caller.Actor, body.Name, body.Quotas)
	x.status = http.StatusCreated
	return store.Report{Tenant: tenant, Keys: []store.Key{key}}, err
}

func (s *Server) getTenant(x *exchange, c store.Change) (any, error) {
	return s.Store.Report(x.Context(), c.Tenant)
}

func (s *Server) updateTenant(x *exchange, c store.Change) (any, error) {
	body, err := x.body(maxBodyBytes)
	if err != nil {
		return nil, err
	}
	return s.Store.UpdateQuotas(x.Context(), c, func(quotas *store.Quotas) error {
		return decodeStrictly(body, &struct {
			Quotas *store.Quotas `json:"quotas"`
		}{quotas})
	})
}

func (s *Server) deleteTenant(x *exchange, c store.Change) (any, error) {
	return deleted(x.name(), s.Store.DeleteTenant(x.Context(), c))
}

func (s *Server) adopt(x *exchange, c store.Change) (any, error) {
	return s.Store.Adopt(x.Context(), c)
}

func (s *Server) monthlyTokens(x *exchange) (any, error) {
	return list(s.Store.MonthlyTokens(x.Context(), x.URL.Query().Get("month")))
}

func (s *Server) createKey(x *exchange, c store.Change) (any, error) {
	var body struct {
		Scopes []string `json:"scopes"`
	}
	if err := x.decode(&body); err != nil {
		return nil, err
	}
	x.status = http.StatusCreated
	return s.Store.CreateKey(x.Context(), c, body.Scopes)
}

func (s *Server) revokeKey(x *exchange, c store.Change) (any, error) {
	return deleted(x.PathValue("id"), s.Store.RevokeKey(x.Context(), c, x.PathValue("id")))
}
