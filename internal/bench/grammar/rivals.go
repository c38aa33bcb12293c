package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/bench/reference"
	"github.com/wasmsample/wasmsample/internal/grammar"
	"github.com/wasmsample/wasmsample/internal/model/resolve"
)

// llamaCpp's time includes filling its array, without which it has no mask: about a hundredth.
func llamaCpp(j job, gbnf string, vocab *reference.Vocab) (r run, err error) {
	start := time.Now()
	sampler, err := reference.New([]reference.Stage{{Name: "grammar", Params: host.Params{"gbnf": gbnf}}}, vocab, vocabSize, 0)
	r.Compile = time.Since(start)
	if err != nil {
		return r, err
	}
	defer sampler.Close()
	row := make([]float32, vocabSize)
	r.Cold, err = pass(j.Tokens, func(token host.Token) error {
		sampler.Sample(row)
		if math.IsInf(float64(sampler.Candidates()[token].Logit), -1) {
			return fmt.Errorf("token %d is masked", token)
		}
		sampler.Accept(token)
		return nil
	})
	r.Warm = r.Cold // it keeps nothing
	return r, err
}

// convertSchemas returns each grammar as llama.cpp would run it. Its converter is not in its C API,
// but its server tells what it made of a schema.
func convertSchemas(ctx context.Context, jobs []job) (map[string]string, error) {
	model, err := resolve.Model(ctx, resolve.DefaultModel, os.Stderr)
	if err != nil {
		return nil, err
	}
	program, err := reference.Tool("llama-server")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().(*net.TCPAddr)
	server := exec.CommandContext(ctx, program, "--model", model, "--host", "127.0.0.1", "--port", fmt.Sprint(address.Port), "--no-warmup")
	if err := errors.Join(listener.Close(), server.Start()); err != nil {
		return nil, err
	}
	defer server.Wait()         //nolint:errcheck // it reports the kill
	defer server.Process.Kill() //nolint:errcheck // it may have ended
	converted := map[string]string{}
	for _, j := range jobs {
		converted[j.name] = j.Text
		if j.Kind != grammar.Schema {
			continue
		}
		for start := time.Now(); ; time.Sleep(100 * time.Millisecond) { // until it has loaded
			converted[j.name], err = askServer(address.String(), j.Text)
			if err == nil {
				break
			} else if time.Since(start) > time.Minute {
				return nil, err
			}
		}
	}
	return converted, nil
}

func askServer(address, schema string) (string, error) {
	response, err := http.Post("http://"+address+"/completion", "application/json", bytes.NewBufferString(`{"prompt": "a", "n_predict": 1, "json_schema": `+schema+"}"))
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

func startLLGuidance(ctx context.Context, tokenizer string) (measure func(job) (run, error), stop func(), err error) {
	cmd := exec.CommandContext(ctx, "python3", "scripts/llguidance_masks.py", tokenizer, fmt.Sprint(endToken))
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, nil, err
	}
	answers := json.NewDecoder(out)
	measure = func(j job) (r run, err error) {
		err = json.NewEncoder(in).Encode(j)
		if err == nil {
			err = answers.Decode(&r)
		}
		return r, err
	}
	_, err = measure(job{Kind: grammar.GBNF, Text: `root ::= "a"`, Tokens: []host.Token{}}) // so that its loading is over
	return measure, func() { _ = errors.Join(in.Close(), cmd.Wait()) }, err
}
