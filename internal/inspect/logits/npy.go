package logits

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/x448/float16"
)

const (
	npyMagic       = "\x93NUMPY"
	maxHeaderBytes = 64 << 10
	// A file in Fortran order is read whole, since each row is spread across it.
	maxFortranBytes = 1 << 30
)

// The header is a Python dict.
var (
	descrEntry   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([^'"]*)['"]`)
	fortranEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\s,]*)\)`)
	floatDescr   = regexp.MustCompile(`^([<>])f([248])$`)
)

type npyHeader struct {
	order        binary.ByteOrder
	width        int // of a value, in bytes
	fortran      bool
	rows, length int
}

func readNPY(r io.Reader, emit emit) error {
	h, err := readNPYHeader(r)
	if err != nil {
		return err
	}
	var raw bytes.Buffer // grows with what arrives, not with what the header claims
	row := make([]float32, 0, min(h.length, 1<<18))
	for i := range h.rows {
		first, stride, need := 0, 1, int64(h.length*h.width)
		if h.fortran {
			first, stride, need = i, h.rows, need*int64(h.rows)
		}
		if i == 0 || !h.fortran {
			raw.Reset()
			if _, err := io.CopyN(&raw, r, need); errors.Is(err, io.EOF) {
				return fmt.Errorf("the file is truncated: it ends in row %d of %d", i+1, h.rows)
			} else if err != nil {
				return err
			}
		}
		row = row[:0]
		for j := range h.length {
			row = append(row, h.decode(raw.Bytes()[(first+j*stride)*h.width:]))
		}
		if !emit(row, 0) {
			return nil
		}
	}
	if n, _ := r.Read(make([]byte, 1)); n > 0 {
		return errors.New("more data follows the array; save all rows as one array")
	}
	return nil
}

func (h npyHeader) decode(b []byte) float32 {
	switch h.width {
	case 2:
		return float16.Frombits(h.order.Uint16(b)).Float32()
	case 4:
		return math.Float32frombits(h.order.Uint32(b))
	}
	return float32(math.Float64frombits(h.order.Uint64(b)))
}

func readNPYHeader(r io.Reader) (h npyHeader, err error) {
	errHeader := errors.New("the .npy header is truncated or not valid")
	prefix := make([]byte, len(npyMagic)+2)
	if _, err := io.ReadFull(r, prefix); err != nil || !bytes.HasPrefix(prefix, []byte(npyMagic)) {
		return h, errHeader
	}
	length := make([]byte, 4)
	lengthBytes := map[byte]int{1: 2, 2: 4, 3: 4}[prefix[len(npyMagic)]] // by version
	if _, err := io.ReadFull(r, length[:lengthBytes]); err != nil || binary.LittleEndian.Uint32(length) > maxHeaderBytes {
		return h, errHeader
	}
	text := make([]byte, binary.LittleEndian.Uint32(length))
	if _, err := io.ReadFull(r, text); err != nil {
		return h, errHeader
	}
	descr, fortran, shape := descrEntry.FindSubmatch(text), fortranEntry.FindSubmatch(text), shapeEntry.FindSubmatch(text)
	if descr == nil || fortran == nil || shape == nil {
		return h, errHeader
	}
	float := floatDescr.FindSubmatch(descr[1])
	if float == nil {
		return h, fmt.Errorf("the array's type is %.20q, but must be float16, float32 or float64", descr[1])
	}
	h = npyHeader{order: binary.LittleEndian, width: int(float[2][0] - '0'), fortran: string(fortran[1]) == "True"}
	if float[1][0] == '>' {
		h.order = binary.BigEndian
	}
	h.rows, h.length, err = parseShape(string(shape[1]))
	if err != nil {
		return h, fmt.Errorf("the array's shape is (%.60s): %w", strings.Join(strings.Fields(string(shape[1])), " "), err)
	}
	if h.fortran && float64(h.rows)*float64(h.length*h.width) > maxFortranBytes {
		return h, errors.New("an array in Fortran order is limited to 1 GiB; save it in C order")
	}
	return h, nil
}

// parseShape allows extra dimensions of 1, such as the batch in a model's output.
func parseShape(text string) (rows, length int, err error) {
	sizes := strings.Fields(strings.ReplaceAll(text, ",", " "))
	rows = 1
	for i, field := range sizes {
		switch size, err := strconv.ParseInt(field, 10, 32); {
		case err != nil:
			return 0, 0, errors.New("it is too large")
		case i == len(sizes)-1:
			length = int(size)
		case size != 1 && rows != 1:
			return 0, 0, errors.New("it must be (tokens) or (rows, tokens)")
		case size != 1:
			rows = int(size)
		}
	}
	if length < 1 || length > MaxRowLength {
		return 0, 0, fmt.Errorf("a row must have from 1 to %d logits", MaxRowLength)
	}
	return rows, length, nil
}
