package openai

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// An Object is one in JSON.
type Object = map[string]any

// Provenance says what made an answer. With it, the same request can be made again.
type Provenance struct {
	Chain    string `json:"chain,omitempty"`
	Revision int64  `json:"revision,omitempty"`
	Seed     int64  `json:"seed"`
}

// Usage counts tokens.
type Usage struct{ Prompt, Cached, Completion int }

func (u Usage) object() Object {
	return Object{
		"prompt_tokens": u.Prompt, "completion_tokens": u.Completion, "total_tokens": u.Prompt + u.Completion,
		"prompt_tokens_details": Object{"cached_tokens": u.Cached},
	}
}

// An Answer shapes the deltas of one request, as chunks or as a whole.
type Answer struct {
	request *Request
	head    Object
	started map[int]bool
}

// NewAnswer starts one.
func NewAnswer(r *Request, model string, made Provenance) *Answer {
	id, object := "cmpl-", "text_completion"
	if r.Messages != nil {
		id, object = "chatcmpl-", "chat.completion"
		if r.Stream {
			object += ".chunk"
		}
	}
	return &Answer{r, Object{"id": id + rand.Text(), "object": object, "created": time.Now().Unix(), "model": model, "sampler": made}, map[int]bool{}}
}

func (a *Answer) with(choices []Object, usage any) Object {
	whole := maps.Clone(a.head)
	whole["choices"] = choices
	if usage != nil || a.request.StreamUsage {
		whole["usage"] = usage
	}
	return whole
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (a *Answer) choice(d Delta) Object {
	choice := Object{"index": d.Index, "finish_reason": orNull(d.Finish), "logprobs": a.logprobs(d.Logprobs)}
	if d.Skipped != "" {
		choice["skipped"] = d.Skipped
	}
	switch {
	case a.request.Messages == nil:
		choice["text"] = d.Text
	case !a.request.Stream:
		choice["message"] = Object{"role": "assistant", "content": d.Text, "refusal": nil}
	case a.started[d.Index]:
		choice["delta"] = Object{"content": d.Text}
	default:
		choice["delta"], a.started[d.Index] = Object{"role": "assistant", "content": d.Text}, true
	}
	return choice
}

func (a *Answer) logprobs(scores []Logprob) any {
	if a.request.Logprobs < 0 {
		return nil
	} else if a.request.Messages != nil {
		return Object{"content": append([]Logprob{}, scores...), "refusal": nil}
	}
	tokens, own, offsets, tops := []string{}, []float64{}, []int{}, []map[string]float64{}
	for _, score := range scores {
		tokens, own = append(tokens, spell(score.Token)), append(own, score.Logprob)
		offsets, tops = append(offsets, score.offset), append(tops, alternatives(score))
	}
	return Object{"tokens": tokens, "token_logprobs": own, "text_offset": offsets, "top_logprobs": tops}
}

// alternatives maps the best tokens, and the one picked, by their texts. One whose text is taken goes by its id.
func alternatives(score Logprob) map[string]float64 {
	list := score.Top
	if !slices.ContainsFunc(list, func(other Logprob) bool { return other.id == score.id }) {
		list = append(slices.Clone(list), score)
	}
	top := map[string]float64{}
	for _, other := range list {
		name := spell(other.Token)
		if _, isTaken := top[name]; isTaken {
			name = fmt.Sprint("token_id:", other.id)
		}
		top[name] = other.Logprob
	}
	return top
}

// spell writes a token that is part of a character as OpenAI does, since JSON would make all such alike.
func spell(piece string) string {
	if utf8.ValidString(piece) {
		return piece
	}
	spelled := "bytes:"
	for _, b := range []byte(piece) {
		spelled += fmt.Sprintf(`\x%02x`, b)
	}
	return spelled
}

// Chunk is one event of a stream.
func (a *Answer) Chunk(d Delta) Object { return a.with([]Object{a.choice(d)}, nil) }

// UsageChunk is the last, if the request asks for it.
func (a *Answer) UsageChunk(u Usage) Object { return a.with([]Object{}, u.object()) }

// Whole joins the deltas of so many choices.
func (a *Answer) Whole(count int, deltas []Delta, u Usage) Object {
	texts, joined := make([][]byte, count), make([]Delta, count)
	for _, d := range deltas {
		texts[d.Index] = append(texts[d.Index], d.Text...)
		d.Logprobs = append(joined[d.Index].Logprobs, d.Logprobs...)
		joined[d.Index] = d
	}
	choices := make([]Object, count)
	for i, d := range joined {
		d.Text = string(texts[i])
		choices[i] = a.choice(d)
	}
	return a.with(choices, u.object())
}

// Embeddings is the answer for some vectors.
func Embeddings(r *EmbeddingRequest, model string, vectors [][]float32, tokens int) Object {
	data := make([]Object, len(vectors))
	for i, vector := range vectors {
		data[i] = (Object{"object": "embedding", "index": i, "embedding": vector})
		if r.Base64 {
			raw, _ := binary.Append(nil, binary.LittleEndian, vector) // floats have a fixed size
			data[i]["embedding"] = base64.StdEncoding.EncodeToString(raw)
		}
	}
	return Object{"object": "list", "model": model, "data": data, "usage": Object{"prompt_tokens": tokens, "total_tokens": tokens}}
}

// Error is the body for a problem.
func Error(p *problem.Problem) Object {
	kind := "invalid_request_error"
	if p.Status == http.StatusTooManyRequests {
		kind = "rate_limit_error"
	} else if p.Status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return Object{"error": Object{"message": p.Message, "type": kind, "param": orNull(p.Param), "code": orNull(p.Code)}}
}
