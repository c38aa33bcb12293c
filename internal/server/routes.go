package server

import (
	_ "embed"
	"net/http"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
)

//go:embed openapi.yaml
var openAPI []byte

// A route's handler returns what to send as JSON, or nil if it has written its own answer.
type route struct {
	pattern string
	scope   string // empty for a route that needs no key
	handle  func(*exchange) (any, error)
}

func (s *Server) routes() []route {
	const inference, manage, admin = store.ScopeInference, store.ScopeManage, store.ScopeAdmin
	return []route{
		{"GET /{$}", "", page},
		{"GET /playground/{file}", "", page},
		{"GET /healthz", "", healthy},
		{"GET /readyz", "", s.ready},
		{"GET /openapi.json", "", describeRoutes},
		{"GET /metrics", store.ScopeMetrics, s.serveMetrics},

		{"GET /v1/models", inference, s.withModel(s.listModels)},
		{"GET /v1/models/{model}", inference, s.withModel(s.getModel)},
		{"POST /v1/chat/completions", inference, s.withModel(s.chat)},
		{"POST /v1/completions", inference, s.withModel(s.complete)},
		{"POST /v1/embeddings", inference, s.withModel(s.embed)},
		{"GET /v1/stages", inference, s.listStages},
		{"POST /v1/trace", inference, s.trace},

		{"GET /v1/plugins", manage, s.listPlugins},
		{"PUT /v1/plugins/{name}", manage, s.putPlugin},
		{"GET /v1/plugins/{name}", manage, s.listPlugins},
		{"DELETE /v1/plugins/{name}", manage, s.deletePlugin},
		{"POST /v1/plugins/{name}/release", manage, s.releasePlugin},
		{"GET /v1/chains", manage, s.listChains},
		{"GET /v1/chains/{name}", manage, s.getChain},
		{"DELETE /v1/chains/{name}", manage, s.deleteChain},
		{"POST /v1/chains/{name}/revisions", manage, s.addRevision},
		{"GET /v1/chains/{name}/revisions/{number}", manage, s.getRevision},
		{"DELETE /v1/chains/{name}/revisions/{number}", manage, s.deleteRevision},
		{"PUT /v1/chains/{name}/traffic", manage, s.setTraffic},
		{"POST /v1/chains/{name}/rollback", manage, s.rollBack},
		{"GET /v1/usage", manage, s.usage},
		{"GET /v1/audit", manage, s.audit},

		{"GET /admin/tenants", admin, s.listTenants},
		{"POST /admin/tenants", admin, s.createTenant},
		{"GET /admin/tenants/{name}", admin, s.onTenant(s.getTenant)},
		{"PATCH /admin/tenants/{name}", admin, s.onTenant(s.updateTenant)},
		{"DELETE /admin/tenants/{name}", admin, s.onTenant(s.deleteTenant)},
		{"POST /admin/tenants/{name}/adopt", admin, s.onTenant(s.adopt)},
		{"POST /admin/tenants/{name}/keys", admin, s.onTenant(s.createKey)},
		{"DELETE /admin/tenants/{name}/keys/{id}", admin, s.onTenant(s.revokeKey)},
		{"GET /admin/keys", admin, s.listOwnKeys},
		{"POST /admin/keys", admin, onOperator(s.createKey)},
		{"DELETE /admin/keys/{id}", admin, onOperator(s.revokeKey)},
		{"GET /admin/usage", admin, s.monthlyTokens},
		{"GET /admin/audit", admin, s.audit},
	}
}

// queryParameter has the one that a route takes, if any.
var queryParameter = map[string]string{
	"DELETE /v1/plugins/{name}": "sha256", "POST /v1/chains/{name}/revisions": "activate", "GET /v1/audit": "before", "GET /admin/audit": "before",
	"GET /admin/usage": "month",
}

func (s *Server) router() http.Handler {
	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, r := range s.routes() {
		method, path, _ := strings.Cut(r.pattern, " ")
		methods[path] = append(methods[path], method)
		mux.Handle(r.pattern, s.serve(r))
	}
	for path, allowed := range methods {
		mux.Handle(path, s.serve(route{pattern: "other", handle: func(x *exchange) (any, error) {
			x.w.Header().Set("Allow", strings.Join(allowed, ", "))
			return nil, problem.New(http.StatusMethodNotAllowed, "", "this route takes %s", strings.Join(allowed, " or "))
		}}))
	}
	mux.Handle("/", s.serve(route{pattern: "other", handle: func(*exchange) (any, error) {
		return nil, problem.New(http.StatusNotFound, "", "there is no such route; /openapi.json lists them")
	}}))
	return mux
}

func describeRoutes(*exchange) (document any, err error) {
	err = yaml.Unmarshal(openAPI, &document)
	return document, err
}
