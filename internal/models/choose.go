package models

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/internal/suggest"
)

var splitName = regexp.MustCompile(`^(.*)-\d{5}-of-(\d{5})\.gguf$`)

// parts lists the files of the model that name is one part of, or the whole of.
func parts(name string) []string {
	match := splitName.FindStringSubmatch(name)
	if match == nil {
		return []string{name}
	}
	count, _ := strconv.Atoi(match[2])
	names := make([]string, max(count, 1))
	for i := range names {
		names[i] = fmt.Sprintf("%s-%05d-of-%s.gguf", match[1], i+1, match[2])
	}
	return names
}

// firstPart is what llama.cpp must be given.
func firstPart(path string) string { return parts(path)[0] }

// preferred quantisations, best first. Q4_K_M is the usual trade of size for quality.
var preferred = []string{"q4_k_m", "q8_0", "q4_0", "f16", ""}

// chooseGGUF returns the parts of the wanted file, or if that is "" of the best model among
// files. It returns none if nothing was wanted and there is no GGUF file.
func chooseGGUF(files []string, wanted string) ([]string, error) {
	var candidates []string
	for _, name := range slices.Sorted(slices.Values(files)) {
		// A multimodal projector is a GGUF file, but no language model.
		if lower := strings.ToLower(name); strings.HasSuffix(lower, ".gguf") && !strings.Contains(lower, "mmproj") {
			candidates = append(candidates, name)
		}
	}
	switch {
	case wanted == "" && len(candidates) == 0:
		return nil, nil
	case len(candidates) == 0:
		return nil, fmt.Errorf("there is no GGUF file %q, nor any other; leave the file out to convert a safetensors checkpoint", wanted)
	case wanted == "":
		wanted = slices.MinFunc(candidates, func(a, b string) int { return preference(a) - preference(b) })
	case !slices.Contains(candidates, wanted):
		return nil, errors.New(suggest.Unknown("GGUF file", wanted, candidates))
	}
	for _, part := range parts(wanted) {
		if !slices.Contains(candidates, part) {
			return nil, fmt.Errorf("part %q of the model is missing", part)
		}
	}
	return parts(wanted), nil
}

func preference(name string) int {
	return slices.IndexFunc(preferred, func(kind string) bool { return strings.Contains(strings.ToLower(name), kind) })
}
