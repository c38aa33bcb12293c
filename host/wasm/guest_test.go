package wasm_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/host/wasm"
	"github.com/wasmsample/wasmsample/internal/testenv"
)

var banned = float32(math.Inf(-1))

// A guest is a [testenv.Guest] whose texts are at 1024, 1088 and so on. In apply, @text0 stands for
// the address and length of the first.
type guest struct {
	describe string
	texts    []string
	apply    string
	more     string
}

const onDemand = testenv.OnDemand

func (g guest) text() string {
	for i, t := range g.texts {
		address := 1024 + 64*i
		g.more += fmt.Sprintf(`(data (i32.const %d) %q)`, address, t)
		arguments := fmt.Sprintf("(i32.const %d) (i32.const %d)", address, len(t))
		g.apply = strings.ReplaceAll(g.apply, fmt.Sprint("@text", i), arguments)
	}
	return testenv.Guest{Describe: g.describe, Bodies: map[string]string{"apply": g.apply}, More: g.more}.Text()
}

func compile(t *testing.T, code []byte) *wasm.Module {
	t.Helper()
	module, err := wasm.Compile(t.Context(), code, wasm.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, module.Close()) })
	return module
}

func start(t *testing.T, module *wasm.Module, params host.Params, env host.Env) host.Stage {
	t.Helper()
	stage, err := module.NewStage(t.Context(), params, env, 42)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stage.Close()) })
	return stage
}

func (g guest) start(t *testing.T, params host.Params, env host.Env) host.Stage {
	t.Helper()
	return start(t, compile(t, testenv.Assemble(t, g.text())), params, env)
}

// row returns candidates whose softmax is 0.0871, 0.6439, 0.2369, 0.0321 and 0.
func row(t *testing.T) *host.Candidates {
	t.Helper()
	c := new(host.Candidates)
	require.NoError(t, c.Reset([]float32{1, 3, 2, 0, banned}))
	return c
}

// show writes candidates as "id:logit", with a star on the selected one.
func show(c *host.Candidates) string {
	var words []string
	selected, _ := c.Selected()
	for _, r := range c.Records() {
		word := fmt.Sprintf("%d:%v", r.ID, r.Logit)
		if r.ID == selected {
			word += "*"
		}
		words = append(words, word)
	}
	if c.Omitted() > 0 {
		words = append(words, fmt.Sprint("+", c.Omitted()))
	}
	if c.Sorted() {
		words = append(words, "sorted")
	}
	return strings.Join(words, " ")
}
