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
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

type object = map[string]any

// A server is a child process, with the key to use on it.
type server struct {
	url, key string
	stop     func()
}

func start(ctx context.Context, health string, command func(port string) *exec.Cmd) (server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return server{}, err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	listener.Close()
	cmd, log, ended := command(port), new(bytes.Buffer), make(chan struct{})
	cmd.Stderr = log
	if cmd.Start() != nil {
		return server{}, fmt.Errorf("cannot start %s", cmd.Path)
	}
	go func() {
		_ = cmd.Wait() // its log says more
		close(ended)
	}()
	s := server{url: "http://127.0.0.1:" + port, stop: func() {
		_ = cmd.Process.Kill() // it may have ended
		<-ended
	}}
	for {
		if _, err := s.call(ctx, "GET "+health, nil); err == nil {
			return s, nil
		}
		select {
		case <-ended:
			return server{}, fmt.Errorf("%s ended:\n%s", cmd.Path, log)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// startOurs gives it an empty database and an empty cache, and returns it with the operator's key.
func (b *bench) startOurs(ctx context.Context) (server, error) {
	dir, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		return server{}, err
	}
	database := "--database=" + filepath.Join(dir, "server.db")
	key, err := exec.CommandContext(ctx, b.program, "tenant", "admin-key", database).Output()
	if err != nil {
		return server{}, err
	}
	s, err := start(ctx, "/readyz", func(port string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, b.program, "serve", database, "--listen=127.0.0.1:"+port, "--model", b.model, "--threads", threads, "--parallel=8", "--context-size=1024")
		cmd.Env = append(os.Environ(), "WASMSAMPLE_CACHE="+dir)
		return cmd
	})
	s.key = strings.TrimSpace(string(key))
	return s, err
}

// tenant makes one with the default quotas.
func (s server) tenant(ctx context.Context, name string) (server, error) {
	var made struct{ Keys []struct{ Key string } }
	text, err := s.call(ctx, "POST /admin/tenants", fmt.Appendf(nil, `{"name": %q}`, name))
	if err := errors.Join(err, json.Unmarshal(text, &made)); err != nil {
		return s, err
	}
	s.key = made.Keys[0].Key
	return s, nil
}

type refusal struct {
	status int
	text   []byte
}

func (r refusal) Error() string { return fmt.Sprintf("status %d: %s", r.status, r.text) }

func (s server) open(ctx context.Context, route string, body []byte) (io.ReadCloser, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Close = true // llama-server drops idle connections
	request.Header.Set("Authorization", "Bearer "+s.key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	} else if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body) // the status is the error
		return nil, refusal{response.StatusCode, text}
	}
	return response.Body, nil
}

func (s server) call(ctx context.Context, route string, body []byte) ([]byte, error) {
	answer, err := s.open(ctx, route, body)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(answer)
}

// A stream is what one client saw.
type stream struct {
	tokens int
	first  time.Duration
	err    error
}

func (s server) stream(ctx context.Context, fields ...object) (result stream) {
	request := object{"stream": true, "stream_options": object{"include_usage": true}}
	for _, more := range fields {
		maps.Copy(request, more)
	}
	body, _ := json.Marshal(request) // it has only plain values
	begun := time.Now()
	answer, err := s.open(ctx, "POST /v1/completions", body)
	if err != nil {
		return stream{err: err}
	}
	defer answer.Close()
	lines := bufio.NewScanner(answer)
	for lines.Scan() {
		var chunk struct {
			Usage struct {
				Tokens int `json:"completion_tokens"`
			}
		}
		if json.Unmarshal(bytes.TrimPrefix(lines.Bytes(), []byte("data: ")), &chunk) == nil {
			result.tokens += chunk.Usage.Tokens
			if result.first == 0 {
				result.first = time.Since(begun)
			}
		}
	}
	result.err = lines.Err()
	if result.err == nil && result.tokens == 0 {
		result.err = errors.New("a stream ended with no tokens")
	}
	return result
}
