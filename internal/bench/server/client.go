package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"
)

type object = map[string]any

// A client calls a server with one API key.
type client struct{ url, key string }

// A statusError is a response with a status of 300 or more.
type statusError struct {
	status int
	body   []byte
}

func (e statusError) Error() string { return fmt.Sprintf("status %d: %s", e.status, e.body) }

// open sends a request to a route such as "GET /metrics", and returns the response's body.
func (c client) open(ctx context.Context, route string, body []byte) (io.ReadCloser, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Close = true // llama-server drops idle connections
	request.Header.Set("Authorization", "Bearer "+c.key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body) // the status is enough of an error
		return nil, statusError{status: response.StatusCode, body: text}
	}
	return response.Body, nil
}

func (c client) call(ctx context.Context, route string, body []byte) ([]byte, error) {
	answer, err := c.open(ctx, route, body)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(answer)
}

// createTenant needs the operator's key. It returns a client with the key of a new tenant, which has the
// default quotas.
func (c client) createTenant(ctx context.Context, name string) (client, error) {
	text, err := c.call(ctx, "POST /admin/tenants", fmt.Appendf(nil, `{"name": %q}`, name))
	if err != nil {
		return client{}, err
	}
	var tenant struct{ Keys []struct{ Key string } }
	if err := json.Unmarshal(text, &tenant); err != nil {
		return client{}, err
	}
	return client{url: c.url, key: tenant.Keys[0].Key}, nil
}

// A completion is what a client measured of one streamed response.
type completion struct {
	tokens       int
	firstTokenIn time.Duration
	// gaps are the times between its chunks.
	gaps []time.Duration
}

// complete streams a completion. The request has the fields of every object, and a later object overrides an
// earlier one.
func (c client) complete(ctx context.Context, fields ...object) (result completion, err error) {
	request := object{"stream": true, "stream_options": object{"include_usage": true}}
	for _, more := range fields {
		maps.Copy(request, more)
	}
	body, err := json.Marshal(request)
	if err != nil {
		return result, err
	}
	start := time.Now()
	answer, err := c.open(ctx, completions, body)
	if err != nil {
		return result, err
	}
	defer answer.Close()
	var lastChunk time.Time
	lines := bufio.NewScanner(answer)
	for lines.Scan() {
		var chunk struct {
			Usage struct {
				Tokens int `json:"completion_tokens"`
			}
		}
		if err := json.Unmarshal(bytes.TrimPrefix(lines.Bytes(), []byte("data: ")), &chunk); err != nil {
			continue // a blank line, or [DONE]
		}
		result.tokens += chunk.Usage.Tokens
		if result.firstTokenIn == 0 {
			result.firstTokenIn = time.Since(start)
		} else {
			result.gaps = append(result.gaps, time.Since(lastChunk))
		}
		lastChunk = time.Now()
	}
	if err := lines.Err(); err != nil {
		return result, err
	}
	if result.tokens == 0 {
		return result, errors.New("a stream ended with no tokens")
	}
	return result, nil
}
