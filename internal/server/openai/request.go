package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/host"
	"github.com/wasmsample/wasmsample/internal/preset"
	"github.com/wasmsample/wasmsample/internal/seed"
	"github.com/wasmsample/wasmsample/llama"
)

// These bound a request.
const (
	MaxChoices                    = 16
	maxInputs, maxMessages        = 2048, 4096
	maxStops, maxStopBytes        = 16, 256
	maxTopLogprobs, defaultLength = 20, 16
)

// An Input is a text, or its tokens.
type Input struct {
	Text   string
	Tokens []host.Token
}

// A Request is for a completion, of messages or else of prompts.
type Request struct {
	Model, User string
	Messages    []llama.Message
	Prompts     []Input
	N           int
	MaxTokens   int // -1 is no limit
	Stops       []string
	Seed        *int64

	Stream, StreamUsage, ReusePrompt bool
	// Logprobs is how many of the best to give with each token's own, or -1 to give none.
	Logprobs int

	// Sampler names a stored chain, and Manifest gives one.
	Sampler  string
	Manifest []byte
	// Sampling has those of [preset.RequestFields] that are given.
	Sampling map[string]any
	// Grammar has the parameters of a grammar stage, which GrammarField asked for.
	Grammar      map[string]any
	GrammarField string
}

func (r *Request) isChat() bool { return r.Messages != nil }

// ParseChat reads a body for /v1/chat/completions.
func ParseChat(body []byte) (*Request, error) {
	f := newFields(body)
	r := readCommon(f, -1)
	r.MaxTokens = f.count("max_completion_tokens", r.MaxTokens, -1, math.MaxInt32)
	var messages []json.RawMessage
	f.read("messages", "a list of messages", &messages)
	if len(messages) == 0 || len(messages) > maxMessages {
		f.fail("messages", "must list from 1 to %d messages", maxMessages)
		messages = nil
	}
	for i, message := range messages {
		r.Messages = append(r.Messages, readMessage(f.object(fmt.Sprintf("messages[%d]", i), message)))
	}
	r.Logprobs = f.count("top_logprobs", 0, 0, maxTopLogprobs)
	if !f.flag("logprobs", false) {
		if r.Logprobs > 0 {
			f.fail("top_logprobs", "needs logprobs to be true")
		}
		r.Logprobs = -1
	}
	f.only("tools", "[]")
	f.only("functions", "[]")
	f.only("tool_choice", `"none"`, `"auto"`)
	f.only("modalities", `["text"]`)
	f.ignore("parallel_tool_calls")
	return r, f.finish()
}

func readMessage(f *fields) llama.Message {
	m := llama.Message{Role: strings.Replace(f.text("role"), "developer", "system", 1), Name: f.text("name")}
	if !slices.Contains([]string{"system", "user", "assistant"}, m.Role) {
		f.fail("role", "must be system, developer, user or assistant")
	}
	var parts []json.RawMessage
	if content := f.raw("content"); json.Unmarshal(content, &m.Content) != nil && json.Unmarshal(content, &parts) != nil {
		f.fail("content", "must be a string, or a list of texts")
	}
	var texts []string
	for i, value := range parts {
		part := f.object(fmt.Sprintf("content[%d]", i), value)
		if part.text("type") != "text" {
			part.fail("type", "must be text")
		}
		texts = append(texts, part.text("text"))
	}
	m.Content += strings.Join(texts, "\n")
	f.only("tool_calls", "[]")
	f.ignore("refusal annotations parsed")
	_ = f.finish() // the request's own reports it
	return m
}

// ParseCompletion reads a body for /v1/completions.
func ParseCompletion(body []byte) (*Request, error) {
	f := newFields(body)
	r := readCommon(f, defaultLength)
	r.Prompts = readInputs(f, "prompt")
	if r.N*len(r.Prompts) > MaxChoices {
		f.fail("prompt", "and n make over %d choices", MaxChoices)
	}
	r.Logprobs = f.count("logprobs", -1, 0, maxTopLogprobs)
	f.only("echo", "false")
	f.only("suffix", `""`)
	f.only("best_of", "1", fmt.Sprint(r.N))
	return r, f.finish()
}

func readInputs(f *fields, name string) (inputs []Input) {
	value := f.raw(name)
	if texts, ok := oneOrMany[string](value); ok {
		for _, text := range texts {
			inputs = append(inputs, Input{Text: text})
		}
	} else if lists, ok := oneOrMany[[]host.Token](value); ok {
		for _, tokens := range lists {
			inputs = append(inputs, Input{Tokens: append([]host.Token{}, tokens...)})
		}
	}
	if len(inputs) == 0 || len(inputs) > maxInputs {
		f.fail(name, "must be a string, a list of tokens, or a list of up to %d of either", maxInputs)
	}
	return inputs
}

func readCommon(f *fields, maxTokens int) *Request {
	r := &Request{
		Model: f.text("model"), User: f.text("user"), Sampler: f.text("sampler"), Manifest: ManifestText(f.raw("manifest")), Sampling: map[string]any{},
		N: f.count("n", 1, 1, MaxChoices), MaxTokens: f.count("max_tokens", f.count("n_predict", maxTokens, -1, math.MaxInt32), -1, math.MaxInt32),
		Stream: f.flag("stream", false), ReusePrompt: f.flag("cache_prompt", true),
	}
	options := f.object("stream_options", f.raw("stream_options"))
	r.StreamUsage = options.flag("include_usage", false)
	options.ignore("include_obfuscation continuous_usage_stats")
	_ = options.finish() // the request's own reports it
	if value := f.raw("seed"); value != nil {
		number, err := seed.Parse(strings.TrimSuffix(string(value), ".0"))
		r.Seed = &number
		if err != nil {
			f.fail("seed", "%s", strings.TrimPrefix(err.Error(), "seed "))
		}
	}
	if value := f.raw("stop"); value != nil {
		stops, ok := oneOrMany[string](value)
		if !ok || len(stops) > maxStops || slices.ContainsFunc(stops, func(s string) bool { return len(s) > maxStopBytes }) {
			f.fail("stop", "must be a string of at most %d bytes, or a list of up to %d", maxStopBytes, maxStops)
		}
		r.Stops = slices.DeleteFunc(stops, func(s string) bool { return s == "" })
	}
	for _, name := range preset.RequestFields {
		if value := new(any); f.read(name, "within the range of a float", value) {
			r.Sampling[name] = *value
		}
	}
	r.readGrammar(f)
	f.ignore("metadata store service_tier safety_identifier prompt_cache_key prompt_cache_retention timings_per_token")
	return r
}

// ManifestText returns the text of a manifest field, which is a JSON object or a string of YAML. It is nil only
// if the field is absent or null.
func ManifestText(field json.RawMessage) []byte {
	if field == nil || string(field) == "null" {
		return nil
	}
	var text string
	if err := json.Unmarshal(field, &text); err != nil {
		return field
	}
	return append([]byte{}, text...)
}

func (r *Request) readGrammar(f *fields) {
	set := func(field, kind, text string) {
		if text != "" && r.Grammar != nil {
			f.fail(field, "cannot be given with %s", r.GrammarField)
		} else if text != "" {
			r.GrammarField, r.Grammar = field, map[string]any{kind: text}
		}
	}
	set("grammar", "gbnf", f.text("grammar"))
	set("json_schema", "json_schema", string(f.raw("json_schema")))
	value := f.raw("response_format")
	format := f.object("response_format", value)
	defer format.finish() //nolint:errcheck // the request's own reports it
	switch format.text("type") {
	case "json_object":
		set("response_format", "json_schema", cmp.Or(string(format.raw("schema")), `{"type": "object"}`))
	case "json_schema":
		named := format.object("json_schema", format.raw("json_schema"))
		defer named.finish() //nolint:errcheck // likewise
		named.ignore("name description strict")
		schema := named.raw("schema")
		set("response_format", "json_schema", string(schema))
		if schema == nil {
			format.fail("json_schema.schema", "is required")
		}
	case "text":
	default:
		if value != nil {
			format.fail("type", "must be text, json_object or json_schema")
		}
	}
}
