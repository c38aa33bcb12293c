package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/testenv"
)

func TestASpinningPluginEndsTheRunOrIsSkipped(t *testing.T) {
	t.Setenv("WASMSAMPLE_CACHE", t.TempDir())
	plugin := testenv.File(t, "spin.wasm", testenv.Applying("(loop (br 0))").Code(t))
	sample := func(stageKeys string, flags ...string) []string {
		path := manifestOf(t, "{wasm: '"+plugin+"'"+stageKeys+"}, {native: greedy}")
		return append([]string{"sample", "--seed", "1", "--logits", "-", "-f", path}, flags...)
	}
	fail(t, "compile timeout of 1ns", row, sample("", "--compile-timeout", "1ns")...)
	fail(t, "stage 1 (wasm test): plugin test, in sampler_apply: it ", row, sample("")...)
	fail(t, "it is not a regular file", "", "manifest", "check", manifestOf(t, "{wasm: /dev/null}"))
	fail(t, "the fuel limit of 999; the stage's `limits: {fuel: …}`", row, sample("", "--ceiling", "fuel=999")...)

	o := succeed(t, row+row, sample(", on_fault: skip, limits: {fuel: 5000}", "--ceiling", "fuel=999")...)
	assert.Equal(t, "1\n1\n", o.stdout)
	assert.Equal(t, 1, strings.Count(o.stderr, "a stage is skipped"))
	assert.Equal(t, 1, strings.Count(o.stderr, `a ceiling lowers what a stage asks for" limits=fuel`))
}

// background runs a command until the test ends, and returns its pipes. The awaitReport function reads the
// command's standard error up to a line that contains a text.
func background(t *testing.T, args ...string) (stdin io.Writer, stdout *bufio.Reader, awaitReport func(string)) {
	t.Helper()
	in, toIn := io.Pipe()
	fromOut, out := io.Pipe()
	fromErr, errOut := io.Pipe()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		execute(ctx, args, in, out, errOut)
		out.Close()
		errOut.Close()
		close(done)
	}()
	t.Cleanup(func() {
		cancel()
		fromOut.Close()
		fromErr.Close()
		<-done
	})
	reports := bufio.NewScanner(fromErr)
	return toIn, bufio.NewReader(fromOut), func(want string) {
		for reports.Scan() {
			if strings.Contains(reports.Text(), want) {
				return
			}
		}
		require.FailNow(t, "no report of "+want)
	}
}

func TestSampleFollowsItsManifest(t *testing.T) {
	path := manifestOf(t, "{native: greedy}")
	stdin, stdout, await := background(t, "sample", "--watch", "--seed", "1", "--logits", "-", "-f", path)
	expect := func(token string) {
		_, err := io.WriteString(stdin, row)
		require.NoError(t, err)
		line, err := stdout.ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, token+"\n", line)
	}
	expect("1")
	require.NoError(t, os.WriteFile(path, []byte("stages: [{native: gredy}]"), 0o644))
	await(`the old chain stays: ` + path + `:1: unknown stage "gredy"`)
	expect("1")
	require.NoError(t, os.WriteFile(path, []byte("do_sample: false\npresence_penalty: 9"), 0o644))
	await("reloaded")
	expect("2")
	expect("0")
}

func TestRunFollowsItsManifest(t *testing.T) {
	forcing := func(token string) []byte {
		return []byte("stages: [{native: logit_bias, params: {bias: {" + token + ": 999}}}, {native: greedy}]")
	}
	path := testenv.File(t, "m.yaml", forcing("97"))
	model := testenv.TinyModel(t, nil)
	_, stdout, await := background(t, "run", "--watch", "--model", model, "--threads", "1", "-f", path)
	await("decoding on")
	_, err := stdout.ReadByte() // the run then blocks until the next read
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, forcing("98"), 0o644))
	await("reloaded")
	text := make([]byte, 10)
	_, err = io.ReadFull(stdout, text)
	require.NoError(t, err)
	assert.Regexp(t, "^a*b+$", string(text))
}
