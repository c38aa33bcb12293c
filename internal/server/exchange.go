package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/openai"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/internal/server/tenancy"
)

const (
	maxBodyBytes = 2 << 20
	// clientGone is the status that is logged for a client that left.
	clientGone = 499
)

// An object is a mapping in a manifest that the server writes.
type object = map[string]any

// An exchange is one request and its answer.
type exchange struct {
	*http.Request
	w       http.ResponseWriter
	control *http.ResponseController
	timeout time.Duration
	caller  tenancy.Caller
	status  int
	// streaming is set once an event has been sent.
	streaming bool
	// notes go in the log. None may be text from the client.
	notes []any
}

// log adds keys and values to the request's line in the log. None may be text from the client.
func (x *exchange) log(pairs ...any) { x.notes = append(x.notes, pairs...) }

func (s *Server) serve(r route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		start, id := time.Now(), rand.Text()
		x := &exchange{Request: request, w: w, control: http.NewResponseController(w), timeout: s.ReadTimeout, status: http.StatusOK}
		w.Header().Set("X-Request-Id", id)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if request.ContentLength != 0 {
			_ = x.control.SetReadDeadline(start.Add(x.timeout)) // only a test's recorder lacks deadlines
		}
		var answer any
		err := s.admit(x, r.scope)
		defer s.tenants.Dismiss(&x.caller)
		if err == nil {
			answer, err = r.handle(x)
		}
		if request.Method != http.MethodGet && r.scope != store.ScopeInference && err == nil {
			s.tenants.Changed()
		}
		level := slog.LevelInfo
		if err != nil {
			x.fail(err)
		} else if answer != nil {
			x.send(answer)
		}
		if x.status >= http.StatusInternalServerError {
			level = slog.LevelError
		} else if r.scope == "" || r.scope == store.ScopeMetrics {
			level = slog.LevelDebug
		}
		s.metrics.requests.WithLabelValues(x.caller.Tenant.Name, r.pattern, strconv.Itoa(x.status)).Inc()
		s.Logger.Log(request.Context(), level, "request", append([]any{
			"id", id, "route", r.pattern, "status", x.status, "tenant", x.caller.Tenant.Name, "key_id", x.caller.Actor, "ms", time.Since(start).Milliseconds(),
		}, x.notes...)...)
	})
}

var sameOrigin = http.NewCrossOriginProtection()

// IsLoopback takes a host, with or without a port.
func IsLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return strings.EqualFold(name, "localhost") || net.ParseIP(name).IsLoopback()
}

// admit comes before the body is read.
func (s *Server) admit(x *exchange, scope string) (err error) {
	if scope == "" {
		return nil
	}
	_, secret, _ := strings.Cut(x.Header.Get("Authorization"), " ")
	x.caller, err = s.tenants.Authenticate(x.Context(), strings.TrimSpace(secret), scope != store.ScopeInference)
	switch {
	case err != nil:
		return err
	case x.caller.IsLocal() && (sameOrigin.Check(x.Request) != nil || !s.AnyHost && !IsLoopback(x.Host)):
		// Any web page could otherwise use the server through its visitor's browser.
		return problem.New(http.StatusForbidden, "foreign_origin", "without a key, the server answers only to localhost, and to no other site's pages")
	case !slices.Contains(x.caller.Scopes, scope):
		command := "key"
		if scope == store.ScopeAdmin || scope == store.ScopeMetrics {
			command = "admin-key"
		}
		return problem.New(http.StatusForbidden, "missing_scope", "this needs a key with the scope %s, which the operator makes with: wasmsample tenant %s", scope, command)
	}
	if name := x.PathValue("name"); name != "" {
		err = store.CheckName(name)
	}
	if scope == store.ScopeManage || scope == store.ScopeAdmin {
		err = cmp.Or(err, x.checkQuery())
	}
	return cmp.Or(x.caller.Admit(), err)
}

// checkQuery keeps a slip in a parameter's name from widening a change, as from one version to all.
func (x *exchange) checkQuery() error {
	query, err := url.ParseQuery(x.URL.RawQuery)
	own := queryParameter[x.Pattern]
	if len(query[own]) == 1 && own != "" {
		query.Del(own)
	}
	if err != nil || len(query) > 0 {
		return problem.New(http.StatusBadRequest, "invalid_query", "the query is not valid; the parameters of this route are: %s", cmp.Or(own, "none"))
	}
	return nil
}

// body gives an upload more time in proportion to its size.
func (x *exchange) body(limit int64) ([]byte, error) {
	tooLarge := problem.New(http.StatusRequestEntityTooLarge, "too_large", "the body is over the limit of %d MiB", limit>>20)
	if x.ContentLength > limit {
		return nil, tooLarge
	} else if x.ContentLength > maxBodyBytes {
		_ = x.control.SetReadDeadline(time.Now().Add(x.timeout * time.Duration(1+x.ContentLength/maxBodyBytes)))
	}
	body, err := io.ReadAll(http.MaxBytesReader(x.w, x.Body, limit))
	switch _, over := errors.AsType[*http.MaxBytesError](err); {
	case over:
		return nil, tooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, problem.New(http.StatusRequestTimeout, "too_slow", "the body came too slowly")
	case err != nil:
		return nil, problem.New(http.StatusBadRequest, "", "the body was cut short")
	}
	_ = x.control.SetReadDeadline(time.Time{}) // or the watch for a client that leaves would end there
	return body, nil
}

// decode takes an empty body as an empty object.
func (x *exchange) decode(into any) error {
	body, err := x.body(maxBodyBytes)
	if err != nil {
		return err
	}
	return decodeStrictly(body, into)
}

func decodeStrictly(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return problem.Field(cmp.Or(bad.Field, "the body"), "cannot be a JSON %.40s", bad.Value)
	} else if err == nil && decoder.More() {
		err = errors.New("more follows the first value")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return problem.New(http.StatusBadRequest, "invalid_json", "the body is not valid: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func (x *exchange) write(text []byte) error {
	_ = x.control.SetWriteDeadline(time.Now().Add(3 * x.timeout))
	defer x.control.SetWriteDeadline(time.Time{}) //nolint:errcheck // as above
	_, err := x.w.Write(text)
	return cmp.Or(err, x.control.Flush())
}

func (x *exchange) send(answer any) {
	text, err := json.Marshal(answer)
	if err != nil {
		x.fail(err)
		return
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
	x.w.WriteHeader(x.status)
	_ = x.write(append(text, '\n')) // nobody is left to tell
}

// endOfStream is the last event of a stream that succeeded.
const endOfStream = "[DONE]"

// events sends server-sent events in one write. A string goes as it is.
func (x *exchange) events(events ...any) error {
	var text []byte
	for _, event := range events {
		data, isText := event.(string)
		if !isText {
			encoded, err := json.Marshal(event)
			data = string(encoded)
			if err != nil {
				return err
			}
		}
		text = fmt.Appendf(text, "data: %s\n\n", data)
	}
	x.w.Header().Set("Content-Type", "text/event-stream")
	x.w.Header().Set("X-Accel-Buffering", "no")
	x.streaming = true
	if x.write(text) != nil {
		return context.Canceled
	}
	return nil
}

// busyPause slows a client that ignores Retry-After, whose refusals would take the cores from decoding.
const busyPause = 100 * time.Millisecond

// fail logs only the code of a problem, whose message may quote the request.
func (x *exchange) fail(err error) {
	p, isProblem := errors.AsType[*problem.Problem](err)
	if !isProblem {
		p, isProblem = errors.AsType[*problem.Problem](context.Cause(x.Context()))
	}
	switch {
	case isProblem:
		x.notes = append(x.notes, "code", p.Code)
	case x.Context().Err() != nil || errors.Is(err, context.Canceled):
		x.status = clientGone
		return
	default:
		x.notes, p = append(x.notes, "error", err.Error()), problem.New(http.StatusInternalServerError, "", "the server failed; its log says why, under this request's X-Request-Id")
	}
	x.status = p.Status
	if x.streaming {
		_ = x.events(openai.NewErrorBody(p)) // nobody is left to tell
		return
	}
	if p.RetryAfter > 0 {
		x.w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(p.RetryAfter.Seconds())))
	}
	if p.Status == http.StatusTooManyRequests {
		select {
		case <-time.After(busyPause):
		case <-x.Context().Done():
		}
	}
	if p.Status == http.StatusUnauthorized {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if x.ContentLength != 0 && (p.Status == http.StatusRequestEntityTooLarge || p.Status == http.StatusRequestTimeout || x.caller.Scopes == nil) {
		x.w.Header().Set("Connection", "close") // in place of waiting for the rest of the body
	}
	x.send(openai.NewErrorBody(p))
}
