package logits

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/host"
)

// docs/tracing.md has the format.
const (
	recordMagic   = "\x89wasmsample record "
	recordVersion = 2
	maxRunBytes   = 64 << 20
)

// A Run is what it takes, besides the rows and the stages, to pick the same tokens again. It is a
// [host.Vocab] that cannot tokenize.
type Run struct {
	// Version is that of the record that was read. All have one layout, but version 1 has other rules for picking.
	Version int `json:"-"`

	Model       string       `json:"model"`
	Seed        int64        `json:"seed"`
	Prompt      []host.Token `json:"prompt"`
	ContextSize int          `json:"context_size"`
	// Settings are those that the model recommends.
	Settings map[string]any `json:"settings,omitempty"`
	// Guidance is the scale for a chain with no guidance stage. If it is there, each row has a negative one.
	Guidance *float64 `json:"guidance,omitempty"`

	Pieces    [][]byte                       `json:"pieces"`
	Special   map[host.Token]host.TokenFlags `json:"flags"`
	TurnEnder host.Token                     `json:"end_of_turn"`
	Banned    []host.Token                   `json:"suppressed,omitempty"`
}

// Size implements [host.Vocab].
func (r *Run) Size() int { return len(r.Pieces) }

// Piece implements [host.Vocab].
func (r *Run) Piece(token host.Token) string { return string(r.Pieces[token]) }

// Flags implements [host.Vocab].
func (r *Run) Flags(token host.Token) host.TokenFlags { return r.Special[token] }

// EndOfTurn implements [host.TurnEnder].
func (r *Run) EndOfTurn() host.Token { return r.TurnEnder }

// Suppressed implements [host.Suppressor].
func (r *Run) Suppressed() []host.Token { return r.Banned }

// Tokenize always fails.
func (*Run) Tokenize(string, bool) ([]host.Token, error) { return nil, host.ErrNoVocab }

// Recorded is what a record has of a row besides its logits.
type Recorded struct {
	Run      *Run
	Negative []float32
	Pick
}

// A Pick is what the run did with a row: it had Index tokens, and added Token, or for -1 took some back.
type Pick struct {
	Index int32
	Token host.Token
}

// A Recorder writes each row whole, so a run that is cut short leaves a sound file.
type Recorder struct {
	w      io.Writer
	buffer []byte
}

// MayReplace reports whether writing a record there would destroy nothing but an earlier one.
func MayReplace(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(recordMagic)))) // what cannot be read is no record
	return string(start) == recordMagic
}

// NewRecorder writes the run, with the vocabulary filled in.
func NewRecorder(w io.Writer, run Run, vocab host.Vocab) (*Recorder, error) {
	run.Special, run.TurnEnder = map[host.Token]host.TokenFlags{}, -1
	if ender, ok := vocab.(host.TurnEnder); ok {
		run.TurnEnder = ender.EndOfTurn()
	}
	if suppressor, ok := vocab.(host.Suppressor); ok {
		run.Banned = suppressor.Suppressed()
	}
	for token := range host.Token(vocab.Size()) {
		run.Pieces = append(run.Pieces, []byte(vocab.Piece(token)))
		if vocab.Flags(token) != 0 {
			run.Special[token] = vocab.Flags(token)
		}
	}
	header, err := json.Marshal(run)
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%d\n%s\n", recordMagic, recordVersion, header)
	}
	return &Recorder{w: w}, err
}

// Write adds a row. It has a negative one if the run has guidance.
func (r *Recorder) Write(pick Pick, logits, negative []float32) error {
	r.buffer = r.buffer[:0]
	for _, part := range []any{pick, logits, negative} {
		r.buffer, _ = binary.Append(r.buffer, binary.LittleEndian, part) // each has a fixed size
	}
	_, err := r.w.Write(r.buffer)
	return err
}

func readRecord(r *bufio.Reader, emit func(Row) bool) error {
	run, rest, err := readRun(r)
	if err != nil {
		return err
	}
	row := Row{Logits: make([]float32, run.Size()), Recorded: &Recorded{Run: run}}
	if run.Guidance != nil {
		row.Recorded.Negative = make([]float32, run.Size())
	}
	for count := 1; ; count++ {
		for i, part := range []any{&row.Recorded.Pick, row.Logits, row.Recorded.Negative} {
			switch err := binary.Read(rest, binary.LittleEndian, part); {
			case i == 0 && errors.Is(err, io.EOF):
				return nil
			case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
				return fmt.Errorf("the file is truncated: it ends in row %d", count)
			case err != nil:
				return err
			}
		}
		if !emit(row) {
			return nil
		}
	}
}

func readRun(r *bufio.Reader) (run *Run, rest io.Reader, err error) {
	line, _ := r.ReadSlice('\n') // one that is cut short fails the checks
	written, isRecord := strings.CutPrefix(strings.TrimSuffix(string(line), "\n"), recordMagic)
	version, err := strconv.Atoi(written)
	switch {
	case !isRecord || err != nil || version < 1:
		return nil, nil, errors.New("it is not a file of logits, or was changed as if it were text")
	case version > recordVersion:
		return nil, nil, fmt.Errorf("it is a record of version %d, and this release knows only those up to %d", version, recordVersion)
	}
	decoder := json.NewDecoder(io.LimitReader(r, maxRunBytes))
	run = &Run{Version: version}
	if err := decoder.Decode(run); err != nil {
		return nil, nil, fmt.Errorf("the record's header is truncated, over %d MiB or not valid: %w", maxRunBytes>>20, err)
	}
	isToken := func(token host.Token) bool { return token >= 0 && int(token) < run.Size() }
	if run.Size() == 0 || run.Size() > MaxRowLength || run.ContextSize < 0 || run.TurnEnder != -1 && !isToken(run.TurnEnder) ||
		slices.ContainsFunc(slices.Concat(run.Prompt, run.Banned), func(token host.Token) bool { return !isToken(token) }) {
		return nil, nil, errors.New("the record's header has no vocabulary, or a token outside it")
	}
	rest = io.MultiReader(decoder.Buffered(), r)
	_, _ = io.CopyN(io.Discard, rest, 1) // the end of the line; without it there are no rows, which is reported
	return run, rest, nil
}
