package server

import (
	"net/http"

	"github.com/wasmsample/wasmsample/internal/server/store"
)

// A changeHandler acts for an operator on one tenant, or on the operators' own keys.
type changeHandler func(*exchange, store.Change) (any, error)

// onTenant acts on the tenant that the path names.
func (s *Server) onTenant(handle changeHandler) handler {
	return func(x *exchange) (any, error) {
		tenant, err := s.Store.Tenant(x.Context(), x.name())
		if err != nil {
			return nil, err
		}
		return handle(x, store.Change{Actor: x.caller.Actor, Tenant: tenant})
	}
}

// onOperator acts on the operators' keys, which belong to no tenant.
func onOperator(handle changeHandler) handler {
	return func(x *exchange) (any, error) { return handle(x, x.caller.Change) }
}

func (s *Server) listOperatorKeys(x *exchange) (any, error) {
	return list(s.Store.Keys(x.Context(), ""))
}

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
	if err != nil {
		return nil, err
	}
	x.status = http.StatusCreated
	return store.Report{Tenant: tenant, Keys: []store.Key{key}}, nil
}

func (s *Server) getTenant(x *exchange, c store.Change) (any, error) {
	return s.Store.Report(x.Context(), c.Tenant)
}

func (s *Server) updateTenant(x *exchange, c store.Change) (any, error) {
	body, err := x.body()
	if err != nil {
		return nil, err
	}
	return s.Store.UpdateQuotas(x.Context(), c, func(quotas *store.Quotas) error {
		// Decoding over the current quotas keeps those that the body leaves out.
		update := struct {
			Quotas *store.Quotas `json:"quotas"`
		}{Quotas: quotas}
		return decodeStrictly(body, &update)
	})
}

func (s *Server) deleteTenant(x *exchange, c store.Change) (any, error) {
	if err := s.Store.DeleteTenant(x.Context(), c); err != nil {
		return nil, err
	}
	return deleted(x.name()), nil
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
	id := x.PathValue("id")
	if err := s.Store.RevokeKey(x.Context(), c, id); err != nil {
		return nil, err
	}
	return deleted(id), nil
}
