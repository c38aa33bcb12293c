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

// These match the entries of the header, which is the text of a Python dict.
var (
	descrEntry   = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([^'"]*)['"]`)
	fortranEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry   = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([\d\s,]*)\)`)
	floatDescr   = regexp.MustCompile(`^([<>])f([248])$`)
)

var errBadNPYHeader = errors.New("the .npy header is truncated or not valid")

type npyHeader struct {
	order      binary.ByteOrder
	valueBytes int
	fortran    bool // column-major order
	rows       int
	rowLength  int
}

func readNPY(r io.Reader, emit emitFunc) error {
	h, err := readNPYHeader(r)
	if err != nil {
		return err
	}
	// In C order, raw holds one row at a time. In Fortran order, it holds the whole array.
	chunkBytes := int64(h.rowLength * h.valueBytes)
	if h.fortran {
		chunkBytes *= int64(h.rows)
	}
	var raw bytes.Buffer // grows with what arrives, not with what the header claims
	row := make([]float32, 0, min(h.rowLength, 1<<18))
	for i := range h.rows {
		if i == 0 || !h.fortran {
			raw.Reset()
			_, err := io.CopyN(&raw, r, chunkBytes)
			if errors.Is(err, io.EOF) {
				return fmt.Errorf("the file is truncated: it ends in row %d of %d", i+1, h.rows)
			}
			if err != nil {
				return err
			}
		}
		row = h.appendRow(row[:0], raw.Bytes(), i)
		if !emit(Row{Logits: row}, 0) {
			return nil
		}
	}
	if n, _ := r.Read(make([]byte, 1)); n > 0 {
		return errors.New("more data follows the array; save all rows as one array")
	}
	return nil
}

// appendRow decodes the row with an index from the chunk that holds it.
func (h npyHeader) appendRow(row []float32, chunk []byte, index int) []float32 {
	first, stride := 0, 1
	if h.fortran {
		first, stride = index, h.rows
	}
	for i := range h.rowLength {
		offset := (first + i*stride) * h.valueBytes
		row = append(row, h.decode(chunk[offset:]))
	}
	return row
}

func (h npyHeader) decode(b []byte) float32 {
	switch h.valueBytes {
	case 2:
		return float16.Frombits(h.order.Uint16(b)).Float32()
	case 4:
		return math.Float32frombits(h.order.Uint32(b))
	}
	return float32(math.Float64frombits(h.order.Uint64(b)))
}

func readNPYHeader(r io.Reader) (h npyHeader, err error) {
	text, err := readNPYHeaderText(r)
	if err != nil {
		return h, err
	}
	descr, hasDescr := entryValue(descrEntry, text)
	fortran, hasOrder := entryValue(fortranEntry, text)
	shape, hasShape := entryValue(shapeEntry, text)
	if !hasDescr || !hasOrder || !hasShape {
		return h, errBadNPYHeader
	}
	h.fortran = fortran == "True"
	h.order, h.valueBytes, err = parseDescr(descr)
	if err != nil {
		return h, err
	}
	h.rows, h.rowLength, err = parseShape(shape)
	if err != nil {
		return h, fmt.Errorf("the array's shape is (%.60s): %w", strings.Join(strings.Fields(shape), " "), err)
	}
	if h.fortran && float64(h.rows)*float64(h.rowLength*h.valueBytes) > maxFortranBytes {
		return h, errors.New("an array in Fortran order is limited to 1 GiB; save it in C order")
	}
	return h, nil
}

// readNPYHeaderText reads the magic string, the version and the header's length, and returns the header.
func readNPYHeaderText(r io.Reader) (string, error) {
	var start struct {
		Magic        [len(npyMagic)]byte
		Major, Minor byte
	}
	if err := binary.Read(r, binary.LittleEndian, &start); err != nil || string(start.Magic[:]) != npyMagic {
		return "", errBadNPYHeader
	}
	var lengthBytes int
	switch start.Major {
	case 1:
		lengthBytes = 2
	case 2, 3:
		lengthBytes = 4
	default:
		return "", errBadNPYHeader
	}
	var field [4]byte
	if _, err := io.ReadFull(r, field[:lengthBytes]); err != nil {
		return "", errBadNPYHeader
	}
	length := binary.LittleEndian.Uint32(field[:])
	if length > maxHeaderBytes {
		return "", errBadNPYHeader
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(r, text); err != nil {
		return "", errBadNPYHeader
	}
	return string(text), nil
}

func entryValue(entry *regexp.Regexp, header string) (value string, found bool) {
	match := entry.FindStringSubmatch(header)
	if match == nil {
		return "", false
	}
	return match[1], true
}

// parseDescr parses NumPy's name for a type, such as <f4.
func parseDescr(descr string) (order binary.ByteOrder, valueBytes int, err error) {
	match := floatDescr.FindStringSubmatch(descr)
	if match == nil {
		return nil, 0, fmt.Errorf("the array's type is %.20q, but must be float16, float32 or float64", descr)
	}
	order = binary.LittleEndian
	if match[1] == ">" {
		order = binary.BigEndian
	}
	valueBytes, err = strconv.Atoi(match[2])
	return order, valueBytes, err
}

// parseShape allows extra dimensions of 1, such as the batch in a model's output.
func parseShape(text string) (rows, rowLength int, err error) {
	sizes := strings.Fields(strings.ReplaceAll(text, ",", " "))
	rows = 1
	for i, field := range sizes {
		size, err := strconv.ParseInt(field, 10, 32)
		if err != nil {
			return 0, 0, errors.New("it is too large")
		}
		switch {
		case i == len(sizes)-1:
			rowLength = int(size)
		case size != 1 && rows != 1:
			return 0, 0, errors.New("it must be (tokens) or (rows, tokens)")
		case size != 1:
			rows = int(size)
		}
	}
	if rowLength < 1 || rowLength > MaxRowLength {
		return 0, 0, fmt.Errorf("a row must have from 1 to %d logits", MaxRowLength)
	}
	return rows, rowLength, nil
}
