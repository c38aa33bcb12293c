package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/model/tinymodel"
	"github.com/wasmsample/wasmsample/llama"
)

const allLayers, noLayers = -1, 0

// tolerance is how far a logit may be from the CPU's. The logits have a standard deviation of 2. Back ends round
// activations in different places, which moves a logit by up to 0.3, whereas a wrong kernel moves one by 10.
const tolerance = 1.0

// A decoding holds the logits before each token of an answer, and how long they took.
type decoding struct {
	rows                   [][]float32
	promptTime, answerTime time.Duration
}

// A promptFunc returns the tokens of a prompt, once the model has been loaded.
type promptFunc func(*llama.Model) ([]host.Token, error)

func textPrompt(text string) promptFunc {
	return func(model *llama.Model) ([]host.Token, error) { return model.RawPrompt(text) }
}

// decode feeds the model a given answer, so that one different pick cannot change all that follows. It then
// rewinds to the middle of the answer and decodes that row again, to check rewinding too.
func decode(ctx context.Context, path string, gpuLayers int, prompt promptFunc, answer []host.Token) (decoding, error) {
	var d decoding
	model, err := llama.Load(ctx, path, llama.Options{GPULayers: &gpuLayers})
	if err != nil {
		return d, err
	}
	defer model.Close()
	session, err := model.NewSession(llama.SessionOptions{ContextSize: contextSize})
	if err != nil {
		return d, err
	}
	defer session.Close()
	next, err := prompt(model)
	if err != nil {
		return d, err
	}
	if err := warmUp(ctx, session, next); err != nil {
		return d, err
	}
	for i := range answer {
		start := time.Now()
		row, err := session.Decode(ctx, next)
		if err != nil {
			return d, err
		}
		if i == 0 {
			d.promptTime = time.Since(start)
		} else {
			d.answerTime += time.Since(start)
		}
		d.rows = append(d.rows, slices.Clone(row))
		next = answer[i : i+1]
	}
	middle := len(answer) / 2
	if err := session.Truncate(session.Len() - (len(answer) - middle)); err != nil {
		return d, err
	}
	row, err := session.Decode(ctx, answer[middle-1:middle])
	d.rows[middle] = slices.Clone(row)
	return d, err
}

// warmUp has a back end compile its kernels for a batch and for one token, and empties the session.
func warmUp(ctx context.Context, session *llama.Session, prompt []host.Token) error {
	for _, tokens := range [][]host.Token{prompt, prompt[:1]} {
		if _, err := session.Decode(ctx, tokens); err != nil {
			return err
		}
	}
	return session.Truncate(0)
}

func (d decoding) String() string {
	perToken := d.answerTime.Seconds() / float64(len(d.rows)-1)
	return fmt.Sprintf("prompt %.1f ms, then %.2f ms a token", 1000*d.promptTime.Seconds(), 1000*perToken)
}

func checkOffload(ctx context.Context, path string, gpuLayers int) (string, error) {
	random := rand.New(rand.NewPCG(3, 4))
	text := make([]host.Token, promptLength+answerLength)
	for i := range text {
		text[i] = tinymodel.FirstWord + host.Token(random.IntN(words))
	}
	prompt := func(*llama.Model) ([]host.Token, error) { return text[:promptLength], nil }
	want, err := decode(ctx, path, noLayers, prompt, text[promptLength:])
	if err != nil {
		return "", fmt.Errorf("on the CPU: %w", err)
	}
	got, err := decode(ctx, path, gpuLayers, prompt, text[promptLength:])
	if err != nil {
		return "", err
	}
	difference, err := compare(want.rows, got.rows)
	return fmt.Sprintf("logits within %.3f; GPU: %v; CPU: %v", difference, got, want), err
}

// compare returns the greatest difference between two sets of rows, and an error if it is too great.
func compare(want, got [][]float32) (float64, error) {
	var greatest float64
	for i := range want {
		difference := greatestDifference(want[i], got[i])
		if exceeds(difference, tolerance) {
			return difference, fmt.Errorf(
				"a logit for token %d of the answer is %.3g from the CPU's, where %v is allowed",
				i+1, difference, tolerance)
		}
		greatest = max(greatest, difference)
	}
	return greatest, nil
}

// exceeds treats a NaN as over the limit.
func exceeds(value, limit float64) bool { return math.IsNaN(value) || value > limit }

func greatestDifference(a, b []float32) (greatest float64) {
	for i := range a {
		greatest = max(greatest, math.Abs(float64(a[i]-b[i])))
	}
	return greatest
}

// checkGreedyText requires each token of a text to be the CPU's best, or within rounding of it. Each of the
// model's words is the number of its own token.
func checkGreedyText(ctx context.Context, path, prompt, text string) error {
	var answer []host.Token
	for word := range strings.FieldsSeq(text) {
		token, err := strconv.Atoi(word)
		if err != nil {
			return fmt.Errorf("%.40q is not one of the model's words", word)
		}
		answer = append(answer, host.Token(token))
	}
	if len(answer) != answerLength {
		return fmt.Errorf("the answer has %d tokens of %d", len(answer), answerLength)
	}
	want, err := decode(ctx, path, noLayers, textPrompt(prompt), answer)
	if err != nil {
		return fmt.Errorf("on the CPU: %w", err)
	}
	for i, row := range want.rows {
		picked := min(int(answer[i]), len(row)-1)
		gap := float64(slices.Max(row) - row[picked])
		if exceeds(gap, tolerance) {
			return fmt.Errorf("token %d of the answer is %.3g below the CPU's best logit, where %v is allowed",
				i+1, gap, tolerance)
		}
	}
	return nil
}
