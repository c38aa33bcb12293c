package preset

import (
	"fmt"
	"regexp"
	"strings"
)

var ollama = source{
	name:     "ollama",
	title:    "Ollama",
	defaults: map[string]float64{"temperature": 0.8, "top_k": 40, "top_p": 0.9},
	arrange:  arrangeOllama,
}

func arrangeOllama(b *builder) {
	offerLlamaCpp(b)
	b.Title = "Ollama settings, less any that their model has of its own"
	if !b.flag("penalize_newline", true) {
		b.warn("penalize_newline", "is left out: Ollama does not apply it")
	}
	b.take(penalties...)
	b.take("top_k", "typical_p", "top_p", "min_p", "temperature")
}

const instructions = `(?i:from|parameter|system|template|adapter|license|message|requires|renderer|parser|draft)`

var (
	modelfileStart = regexp.MustCompile(`^(?:\s|#.*\n)*` + instructions + `[ \t]+[^\s:]`)
	// The groups are the instruction, its name or role if it has one, and what follows.
	instruction = regexp.MustCompile(`^(?:((?i:parameter|message))[ \t]+(\S+)|` + instructions + `)[ \t]+(\S.*)$`)
)

// parseModelfile reads the PARAMETER lines. Of two with one name, the later wins.
func parseModelfile(path, text string) (*settings, error) {
	s := new(settings)
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		line, place := strings.TrimSpace(lines[i]), fmt.Sprintf("%s:%d", path, i+1)
		if line == "" || line[0] == '#' {
			continue
		}
		match := instruction.FindStringSubmatch(line)
		if match == nil || match[1] == "" && strings.HasPrefix(strings.ToLower(line), "parameter") {
			return nil, fmt.Errorf("%s: %.60q is not an instruction, such as `PARAMETER top_k 40`", place, line)
		}
		value := match[3]
		if quote := openingQuote(value); quote != "" {
			for value = value[len(quote):]; !strings.HasSuffix(value, quote); value = strings.TrimSpace(lines[i]) {
				i++
				if i == len(lines) {
					return nil, fmt.Errorf("%s: the %s that opens here is never closed", place, quote)
				}
			}
			// Only a text can span lines, and no text is carried over, so its last line stands for it.
			value = strings.TrimSuffix(value, quote)
			if value == "" {
				value = match[3]
			}
		}
		switch {
		case !strings.EqualFold(match[1], "parameter"):
		case strings.EqualFold(match[2], "stop"): // any text is one, even "0"
			s.set(match[2], placeIn(place, match[2]), []any{value})
		default:
			s.set(match[2], placeIn(place, match[2]), value)
		}
	}
	return s, nil
}

func openingQuote(value string) string {
	for _, quote := range []string{`"""`, `"`} {
		if strings.HasPrefix(value, quote) {
			return quote
		}
	}
	return ""
}
