package main

import (
	"encoding/xml"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDraw(t *testing.T) {
	var svg strings.Builder
	require.NoError(t, draw(&svg, strings.NewReader(`[{"chain": "a<b", "ns": 12400, "llama_ns": 1240000}]`)))
	var parsed struct {
		Texts []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(svg.String()), &parsed))
	require.Equal(t, []string{"a<b", "12", "1,240", "100×"}, parsed.Texts)
	require.ErrorContains(t, draw(io.Discard, strings.NewReader(`[{"ns": 1}]`)), "llama.cpp")
}
