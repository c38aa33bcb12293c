package server

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/internal/server/tenancy"
)

// Each handler here reaches the store only by the caller's own tenant.

func (x *exchange) name() string   { return x.PathValue("name") }
func (x *exchange) tenant() string { return x.caller.Tenant.ID }

func deleted(name string, err error) (any, error) { return object{"id": name, "deleted": true}, err }

func (s *Server) listPlugins(x *exchange) (any, error) {
	plugins, err := s.Store.Plugins(x.Context(), x.tenant(), x.name())
	if err == nil && len(plugins) == 0 && x.name() != "" {
		err = problem.NotFound("plugin", x.name())
	}
	return list(plugins, err)
}

func (s *Server) putPlugin(x *exchange) (any, error) {
	code, err := x.body(tenancy.MaxUploadBytes)
	if err != nil {
		return nil, err
	}
	x.status = http.StatusCreated
	return s.tenants.Upload(x.Context(), &x.caller, x.name(), code)
}

func (s *Server) deletePlugin(x *exchange) (any, error) {
	digest := x.URL.Query().Get("sha256")
	if x.URL.Query().Has("sha256") && (len(digest) != 64 || strings.Trim(digest, "0123456789abcdef") != "") {
		return nil, problem.Field("sha256", "must be 64 hexadecimal digits")
	}
	return deleted(x.name(), s.Store.DeletePlugin(x.Context(), x.caller.Change, x.name(), digest))
}

func (s *Server) releasePlugin(x *exchange) (any, error) {
	if err := s.Store.Release(x.Context(), x.caller.Change, x.name()); err != nil {
		return nil, err
	}
	return s.listPlugins(x)
}

func (s *Server) listChains(x *exchange) (any, error) {
	return list(s.Store.Chains(x.Context(), x.tenant()))
}

func (s *Server) getChain(x *exchange) (any, error) {
	chain, err := s.Store.Chain(x.Context(), x.tenant(), x.name())
	if err != nil {
		return nil, err
	}
	revisions, err := s.Store.Revisions(x.Context(), x.tenant(), x.name())
	return object{"name": chain.Name, "traffic": chain.Traffic, "revisions": revisions}, err
}

func (s *Server) deleteChain(x *exchange) (any, error) {
	return deleted(x.name(), s.Store.DeleteChain(x.Context(), x.caller.Change, x.name()))
}

func (s *Server) addRevision(x *exchange) (any, error) {
	activate, err := strconv.ParseBool(cmp.Or(x.URL.Query().Get("activate"), "true"))
	if err != nil {
		return nil, problem.Field("activate", "must be true or false")
	}
	text, err := x.body(maxBodyBytes)
	if err != nil {
		return nil, err
	}
	x.status = http.StatusCreated
	return s.tenants.AddRevision(x.Context(), &x.caller, x.name(), text, activate)
}

func (x *exchange) revision() (int64, error) {
	number, err := strconv.ParseInt(x.PathValue("number"), 10, 64)
	if err != nil {
		return 0, problem.NotFound("revision", x.PathValue("number"))
	}
	return number, nil
}

func (s *Server) getRevision(x *exchange) (any, error) {
	number, err := x.revision()
	if err != nil {
		return nil, err
	}
	return s.Store.Revision(x.Context(), x.tenant(), x.name(), number)
}

func (s *Server) deleteRevision(x *exchange) (any, error) {
	number, err := x.revision()
	if err != nil {
		return nil, err
	}
	return deleted(x.name()+"@"+x.PathValue("number"), s.Store.DeleteRevision(x.Context(), x.caller.Change, x.name(), number))
}

func (s *Server) setTraffic(x *exchange) (any, error) {
	var body struct {
		Traffic store.Split `json:"traffic"`
	}
	if err := x.decode(&body); err != nil {
		return nil, err
	}
	return s.Store.SetTraffic(x.Context(), x.caller.Change, x.name(), body.Traffic)
}

func (s *Server) rollBack(x *exchange) (any, error) {
	return s.Store.RollBack(x.Context(), x.caller.Change, x.name())
}

func (s *Server) usage(x *exchange) (any, error) {
	usage, err := s.Store.Usage(x.Context(), x.tenant())
	return object{"name": x.caller.Tenant.Name, "quotas": x.caller.Tenant.Quotas, "usage": usage}, err
}

// audit gives every tenant's to an operator, who has none.
func (s *Server) audit(x *exchange) (any, error) {
	var before time.Time
	if text := x.URL.Query().Get("before"); text != "" && before.UnmarshalText([]byte(text)) != nil {
		return nil, problem.Field("before", "must be a time as in the trail, such as 2026-01-31T12:00:00Z")
	}
	return list(s.Store.Audit(x.Context(), x.tenant(), before))
}
