package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/memory"
	"github.com/wasmsample/wasmsample/internal/server/problem"
	"github.com/wasmsample/wasmsample/internal/server/tenancy"
)

// maxBodyBytes is the limit for every body but a plugin's.
const maxBodyBytes = 2 << 20

// These are high estimates of a request's memory.
const (
	// connectionBytes covers the headers, the buffers and the goroutines.
	connectionBytes = 128 << 10
	// bytesPerModuleByte is for a plugin, which is compiled in a child process.
	bytesPerModuleByte = 8
)

// body reads a request's JSON or YAML, and waits for the memory to parse it. It waits only after reading, since
// net/http cannot notice that a client has left until then.
func (x *exchange) body() ([]byte, error) {
	body, err := x.receive(maxBodyBytes)
	if err != nil {
		return nil, err
	}
	needed, err := prepare(x, func(context.Context) (int64, error) { return parsingBytes(body), nil })
	if err != nil {
		return nil, err
	}
	return body, x.caller.Memory.Reserve(x.Context(), memory.Parsing, needed)
}

// module is body for a plugin.
func (x *exchange) module() ([]byte, error) {
	code, err := x.receive(tenancy.MaxUploadBytes)
	if err != nil {
		return nil, err
	}
	return code, x.caller.Memory.Reserve(x.Context(), memory.Parsing, bytesPerModuleByte*int64(len(code)))
}

// parsingBytes estimates the memory of all that is made from a body of JSON or YAML. In both languages each
// value comes with a separator, which in a JSON string may be an escape.
func parsingBytes(body []byte) int64 {
	values := 0
	for i, b := range body {
		rest := body[i+1:]
		isSign := b == '-' && len(rest) > 0 && '0' <= rest[0] && rest[0] <= '9'
		isEscape := b == '\\' && bytes.HasPrefix(rest, []byte("u00"))
		if isEscape || !isSign && strings.IndexByte(",:[{-?", b) >= 0 {
			values++
		}
	}
	return memory.ParsingBytes(int64(values), int64(len(body)))
}

// receive gives a large upload more time, in proportion to its size.
func (x *exchange) receive(limit int64) ([]byte, error) {
	if x.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	if x.ContentLength > maxBodyBytes {
		timeouts := time.Duration(1 + x.ContentLength/maxBodyBytes)
		x.setReadDeadline(time.Now().Add(timeouts * x.timeout))
	}
	body, err := x.readAll(limit)
	_, isRefused := errors.AsType[*problem.Problem](err)
	_, isOverLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
	case isRefused:
		return nil, err
	case isOverLimit:
		return nil, tooLarge(limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, problem.New(http.StatusRequestTimeout, "too_slow", "the body came too slowly")
	case err != nil:
		return nil, problem.New(http.StatusBadRequest, "", "the body was cut short")
	}
	// net/http goes on reading, to notice a client that leaves. A deadline there would cancel a long answer.
	x.setReadDeadline(time.Time{})
	return body, nil
}

// readAll counts the body's memory before it takes it.
func (x *exchange) readAll(limit int64) ([]byte, error) {
	if err := x.caller.Memory.Use(memory.Receiving, connectionBytes+max(0, x.ContentLength)); err != nil {
		return nil, err
	}
	if x.ContentLength < 0 {
		return io.ReadAll(countingReader{http.MaxBytesReader(x.w, x.Body, limit), x.caller.Memory})
	}
	body := make([]byte, x.ContentLength)
	if _, err := io.ReadFull(x.Body, body); err != nil {
		return nil, err
	}
	_, err := io.Copy(io.Discard, x.Body) // net/http watches the connection once the body has reported its end
	return body, err
}

// A countingReader counts the memory of a body of unknown length, as it arrives.
type countingReader struct {
	io.Reader
	reservation *memory.Reservation
}

func (r countingReader) Read(into []byte) (int, error) {
	const copies = 3 // io.ReadAll reads into growing pieces, and joins them
	count, err := r.Reader.Read(into)
	if err := r.reservation.Use(memory.Receiving, copies*int64(count)); err != nil {
		return 0, err
	}
	return count, err
}

func tooLarge(limit int64) error {
	return problem.New(http.StatusRequestEntityTooLarge, "too_large", "the body is over the limit of %d MiB", limit>>20)
}

// decode reads a body of JSON, by decodeStrictly, and charges that to the caller's tenant.
func (x *exchange) decode(into any) error {
	body, err := x.body()
	if err != nil {
		return err
	}
	return x.caller.Prepare(x.Context(), func(context.Context) error { return decodeStrictly(body, into) })
}

// decodeStrictly refuses unknown fields. It takes an empty body as an empty object.
func decodeStrictly(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	wrongType, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case isWrongType:
		return problem.Field(cmp.Or(wrongType.Field, "the body"), "cannot be a JSON %.40s", wrongType.Value)
	case err != nil:
		return invalidJSON(strings.TrimPrefix(err.Error(), "json: "))
	case decoder.More():
		return invalidJSON("more follows the first value")
	}
	return nil
}

func invalidJSON(reason string) error {
	return problem.New(http.StatusBadRequest, "invalid_json", "the body is not valid: %.200s", reason)
}
