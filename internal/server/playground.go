package server

import (
	"cmp"
	"context"
	"sync"

	"github.com/wasmsample/wasmsample/internal/devkit/describe"
	"github.com/wasmsample/wasmsample/internal/server/playground"
	"github.com/wasmsample/wasmsample/internal/server/problem"
)

func page(x *exchange) (any, error) {
	name := cmp.Or(x.PathValue("file"), "index.html")
	content, contentType, err := playground.File(name)
	if err != nil {
		return nil, problem.NotFound("file", name)
	}
	x.w.Header().Set("Content-Type", contentType)
	x.w.Header().Set("Content-Security-Policy", playground.Policy)
	x.w.Header().Set("Referrer-Policy", "no-referrer")
	_ = x.write(content) // nobody is left to tell
	return nil, nil
}

var catalogue = sync.OnceValues(func() ([]describe.Stage, error) { return describe.Stages(context.Background(), nil) })

// listStages also says what else a client needs to know before it traces.
func (s *Server) listStages(x *exchange) (any, error) {
	stages, err := catalogue()
	answer := object{"object": "list", "data": stages, "model": s.ModelName, "scopes": x.caller.Scopes}
	if !x.caller.IsLocal() {
		answer["tenant"] = x.caller.Tenant.Name
	}
	if r := s.Recording; r != nil {
		answer["recording"] = object{"model": r.Model, "prompt": r.Prompt}
	}
	return answer, err
}
