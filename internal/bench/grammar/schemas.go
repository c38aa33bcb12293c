package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/grammar"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

// convertSchemas returns each job's grammar in GBNF, as llama.cpp would run it. The C API lacks llama.cpp's
// converter for JSON schemas, but llama-server reports the grammar that it made from a schema.
func convertSchemas(ctx context.Context, jobs []job) (map[string]string, error) {
	model, err := resolve.Model(ctx, resolve.DefaultModel, os.Stderr)
	if err != nil {
		return nil, err
	}
	program, err := reference.Tool("llama-server")
	if err != nil {
		return nil, err
	}
	port, err := testenv.FreePort()
	if err != nil {
		return nil, err
	}
	server := exec.CommandContext(ctx, program, "--model", model, "--host", "127.0.0.1", "--port", port, "--no-warmup")
	if err := server.Start(); err != nil {
		return nil, err
	}
	defer func() {
		_ = server.Process.Kill() // it may have ended by itself
		_ = server.Wait()         // its error only reports the kill
	}()
	converted := map[string]string{}
	for _, j := range jobs {
		if j.Kind != grammar.Schema {
			converted[j.name] = j.Text
			continue
		}
		converted[j.name], err = convertWhenReady("http://127.0.0.1:"+port, j.Text)
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// convertWhenReady retries for up to a minute, while the server loads its model.
func convertWhenReady(url, schema string) (string, error) {
	deadline := time.Now().Add(time.Minute)
	for {
		gbnf, err := convertSchema(url, schema)
		if err == nil || time.Now().After(deadline) {
			return gbnf, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func convertSchema(url, schema string) (string, error) {
	body := `{"prompt": "a", "n_predict": 1, "json_schema": ` + schema + "}"
	response, err := http.Post(url+"/completion", "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("llama-server: %s", response.Status)
	}
	var answer struct {
		Settings struct{ Grammar string } `json:"generation_settings"`
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Settings.Grammar, err
}
