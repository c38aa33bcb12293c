package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

const clients = 4

// embeddingTolerance is how far an element of a unit-length embedding may be from the CPU's.
const embeddingTolerance = 0.01

// serverResults holds what one server answered, and how fast.
type serverResults struct {
	texts           [clients]string
	embedding       []float32
	tokensPerSecond float64
}

// Each client has a prompt of another length, so that their positions differ within a batch.
func clientPrompt(client int) string { return runPrompt[7*client:] }

func (c checker) checkServer(ctx context.Context, model string) (string, error) {
	want, err := c.serve(ctx, model, noLayers)
	if err != nil {
		return "", fmt.Errorf("on the CPU: %w", err)
	}
	got, err := c.serve(ctx, model, allLayers)
	if err != nil {
		return "", err
	}
	for client, text := range got.texts {
		if err := checkGreedyText(ctx, model, clientPrompt(client), text); err != nil {
			return "", fmt.Errorf("client %d: %w", client+1, err)
		}
	}
	difference := greatestDifference(want.embedding, got.embedding)
	if exceeds(difference, embeddingTolerance) {
		return "", fmt.Errorf("an embedding is %.3g from the CPU's, where %v is allowed",
			difference, embeddingTolerance)
	}
	return fmt.Sprintf(
		"the CPU's picks for %d clients at once, an embedding within %.4f; GPU: %.1f tokens/s; CPU: %.1f tokens/s",
		clients, difference, got.tokensPerSecond, want.tokensPerSecond), nil
}

// serve starts a server, queries it and stops it. An error includes the server's log.
func (c checker) serve(ctx context.Context, model string, gpuLayers int) (s serverResults, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cmd := c.command(ctx, "serve", model, gpuLayers, "--listen", "127.0.0.1:0", "--parallel", fmt.Sprint(clients))
	log, err := cmd.StderrPipe()
	if err != nil {
		return s, err
	}
	if err := cmd.Start(); err != nil {
		return s, err
	}
	defer func() {
		stop()
		_ = cmd.Wait() // its error only reports the kill
	}()
	url, err := awaitListening(log, gpuLayers)
	if err != nil {
		return s, err
	}
	laterLog := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(log) // returns when the server has ended
		laterLog <- text
	}()
	s, err = queryServer(ctx, url)
	if err != nil {
		stop()
		return s, fmt.Errorf("%w\nthe server's log:\n%s", err, <-laterLog)
	}
	return s, nil
}

func queryServer(ctx context.Context, url string) (s serverResults, err error) {
	// The first round compiles kernels, and the second also reuses the prompts.
	for range 2 {
		start := time.Now()
		s.texts, err = completeAll(ctx, url)
		if err != nil {
			return s, err
		}
		s.tokensPerSecond = clients * answerLength / time.Since(start).Seconds()
	}
	var answer struct {
		Data [1]struct{ Embedding [width]float32 }
	}
	err = post(ctx, url+"/v1/embeddings", map[string]any{"input": runPrompt}, &answer)
	s.embedding = answer.Data[0].Embedding[:]
	return s, err
}

// awaitListening reads a server's log up to the entry that gives its URL.
func awaitListening(log io.Reader, gpuLayers int) (url string, err error) {
	var logSoFar string
	lines := bufio.NewScanner(log)
	for lines.Scan() {
		logSoFar += lines.Text() + "\n"
		var entry struct{ URL string }
		if err := json.Unmarshal(lines.Bytes(), &entry); err == nil && entry.URL != "" {
			return entry.URL, checkDevice(logSoFar, gpuLayers)
		}
	}
	return "", fmt.Errorf("the server did not start: %s", logSoFar)
}

func completeAll(ctx context.Context, url string) (texts [clients]string, err error) {
	var failures [clients]error
	var running sync.WaitGroup
	for client := range clients {
		running.Go(func() {
			var answer struct{ Choices [1]struct{ Text string } }
			request := map[string]any{"prompt": clientPrompt(client), "max_tokens": answerLength, "temperature": 0}
			failures[client] = post(ctx, url+"/v1/completions", request, &answer)
			texts[client] = answer.Choices[0].Text
		})
	}
	running.Wait()
	return texts, errors.Join(failures[:]...)
}

func post(ctx context.Context, url string, fields map[string]any, answer any) error {
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		problem, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, problem)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
