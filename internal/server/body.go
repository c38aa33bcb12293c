package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/wasmsample/wasmsample/internal/server/problem"
)

// maxBodyBytes is the limit for every body but a plugin's.
const maxBodyBytes = 2 << 20

// body reads a request's body of at most limit bytes. A large upload gets more time, in proportion to its size.
func (x *exchange) body(limit int64) ([]byte, error) {
	if x.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	if x.ContentLength > maxBodyBytes {
		timeouts := time.Duration(1 + x.ContentLength/maxBodyBytes)
		x.setReadDeadline(time.Now().Add(timeouts * x.timeout))
	}
	body, err := io.ReadAll(http.MaxBytesReader(x.w, x.Body, limit))
	_, isOverLimit := errors.AsType[*http.MaxBytesError](err)
	switch {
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

func tooLarge(limit int64) error {
	return problem.New(http.StatusRequestEntityTooLarge, "too_large", "the body is over the limit of %d MiB", limit>>20)
}

// decode reads a body of JSON, by decodeStrictly.
func (x *exchange) decode(into any) error {
	body, err := x.body(maxBodyBytes)
	if err != nil {
		return err
	}
	return decodeStrictly(body, into)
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
