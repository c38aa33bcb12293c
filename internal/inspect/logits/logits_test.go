package logits_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmsample/wasmsample/internal/inspect/logits"
)

func npy(descr, fortran, shape string, data any) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }  \n", descr, fortran, shape)
	var order binary.ByteOrder = binary.LittleEndian
	if descr[0] == '>' {
		order = binary.BigEndian
	}
	file := []byte("\x93NUMPY\x01\x00")
	file = binary.LittleEndian.AppendUint16(file, uint16(len(header)))
	file = append(file, header...)
	file, _ = binary.Append(file, order, data)
	return string(file)
}

func read(content string) (string, error) {
	var rows string
	for row, err := range logits.Read("f", strings.NewReader(content)) {
		if err != nil {
			return rows, err
		}
		rows += fmt.Sprint(row.Logits)
	}
	return rows, nil
}

var six = []float32{1, 2, 3, 4, 5, 6}

var validFiles = map[string]string{
	"[1, 2, 3]\n[4,5,6.0e0]":                            "[1 2 3][4 5 6]",
	"\ufeff[1, 2]\r\n\r\n  [3, 4] \r\n":                 "[1 2][3 4]",
	"\xff\xfe[\x001\x00]\x00":                           "[1]",
	"[-Infinity, NaN, Infinity, -1e999]":                "[-Inf NaN +Inf -Inf]",
	npy("<f4", "False", "2, 3", six):                    "[1 2 3][4 5 6]",
	npy("<f4", "False", "1, 2, 3", six):                 "[1 2 3][4 5 6]",
	npy("<f4", "False", "6,", six):                      "[1 2 3 4 5 6]",
	npy("<f4", "True", "2, 3", six):                     "[1 3 5][2 4 6]",
	npy(">f8", "False", "2,", []float64{1, -2}):         "[1 -2]",
	npy("<f2", "False", "2,", []uint16{0x3e00, 0xfc00}): "[1.5 -Inf]",
}

func TestFormats(t *testing.T) {
	for content, want := range validFiles {
		got, err := read(content)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestMistakes(t *testing.T) {
	for content, want := range map[string]string{
		"\n":                                  "f: there are no rows",
		"[1]\n\n[1, x]":                       `f:3: row 2: the logit of token 1 is "x"`,
		"[[1, 2], [3, 4]]":                    "write one flat array per line",
		"[1, 2":                               "f:1: row 1: expected a whole array",
		"[]":                                  "the array is empty",
		"\x93NUM":                             "header is truncated",
		npy("<i4", "False", "6,", six):        `the array's type is "<i4"`,
		npy("<f4", "False", "3, 3", six):      "it ends in row 3 of 3",
		npy("<f4", "False", "1, 3", six):      "more data follows",
		npy("<f4", "False", "2, 3, 1", six):   "it must be (tokens) or (rows, tokens)",
		npy("<f4", "False", "99999999,", six): "a row must have from 1 to",
		npy("<f4", "True", "999999, 999999", six): "limited to 1 GiB",
	} {
		_, err := read(content)
		require.ErrorContains(t, err, want)
	}
}

func TestARowIsYieldedBeforeTheNextArrives(t *testing.T) {
	r, w := io.Pipe()
	go fmt.Fprintln(w, "[1]")
	for row, err := range logits.Read("pipe", r) {
		require.NoError(t, err)
		assert.Equal(t, "pipe:1: row 1", row.Place)
		require.NoError(t, w.Close())
	}
}

func FuzzRead(f *testing.F) {
	for content := range validFiles {
		f.Add(content)
	}
	f.Add(versionOne)
	f.Fuzz(func(t *testing.T, content string) {
		if rows, err := read(content); err != nil {
			require.Regexp(t, `^f:[^\n]*$`, err.Error())
		} else {
			require.NotEmpty(t, rows)
		}
	})
}
