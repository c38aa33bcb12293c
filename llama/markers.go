//go:build llama

package llama

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/wasmsample/wasmsample/host"
)

// markers are the texts of the tokens that can give a chat its structure, such as <|im_start|>.
//
// llama.cpp reads some of them as tokens even when it is asked not to. So a message keeps one as text
// by a break after its first character, at which the tokenizer stops and starts again.
type markers struct {
	texts   map[string]bool
	lengths []int         // of the texts, the longest first
	firsts  map[rune]bool // their first characters
	// mark stands for a break while a message is in the template. No message can guess it.
	mark string
}

func (m *Model) findMarkers() *markers {
	found := &markers{texts: map[string]bool{}, firsts: map[rune]bool{}, mark: rand.Text()}
	template := m.chatTemplate()
	for token := range host.Token(m.Size()) {
		if !m.words.IsAdded(token) {
			continue
		}
		text := strings.TrimSpace(m.Piece(token))
		if text != "" && (m.Flags(token) != 0 || !isOrdinary(text, template)) {
			first, _ := utf8.DecodeRuneInString(text)
			found.texts[text], found.firsts[first] = true, true
			found.lengths = append(found.lengths, len(text))
		}
	}
	slices.Sort(found.lengths)
	found.lengths = slices.Compact(found.lengths)
	slices.Reverse(found.lengths)
	return found
}

// htmlTag matches those that Gemma's vocabularies have as tokens.
var htmlTag = regexp.MustCompile(`^</?([abisu]|h[1-6]|t[dhr]|table|t(head|body|foot)|caption|blockquote|strong|em|su[bp]|code|html|body|img|span|ul|li|div|iframe|footer)>$`)

// isOrdinary knows the tokens that were added to a vocabulary only to shorten text: characters,
// words and HTML's tags. The model expects them in a message.
func isOrdinary(text, template string) bool {
	isSign := func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M, unicode.Space) && r != '▁' }
	isTagOrWord := htmlTag.MatchString(text) || !strings.ContainsFunc(text, isSign)
	return utf8.RuneCountInString(text) == 1 || isTagOrWord && !strings.Contains(template, text)
}

// at returns the marker with which a text starts, or "".
func (m *markers) at(text string) string {
	for _, length := range m.lengths {
		if length <= len(text) && m.texts[text[:length]] {
			return text[:length]
		}
	}
	return ""
}

// in lists the markers in a text, leaving out those that have a break.
func (m *markers) in(text string) (found []string) {
	for i, r := range text {
		if m.firsts[r] {
			if marker := m.at(text[i:]); marker != "" {
				found = append(found, marker)
			}
		}
	}
	return found
}

// escape puts a break after each character that could start a marker, since a template can complete
// one by joining texts, or by deleting part of one.
func (m *markers) escape(text string) (string, error) {
	var escaped strings.Builder
	for i, r := range text {
		_, size := utf8.DecodeRuneInString(text[i:])
		character := text[i : i+size]
		escaped.WriteString(character)
		if !m.firsts[r] {
			continue
		}
		if m.texts[character] {
			return "", fmt.Errorf("the character %+q is one of the model's markers, so it cannot be kept as text", character)
		}
		escaped.WriteString(m.mark)
	}
	return escaped.String(), nil
}

// escapeMessage leaves the usual roles, which a template compares.
func (m *markers) escapeMessage(message Message) (_ Message, err error) {
	fields := []*string{&message.Name, &message.Content}
	if !slices.Contains([]string{"system", "user", "assistant"}, message.Role) {
		fields = append(fields, &message.Role)
	}
	for _, field := range fields {
		*field, err = m.escape(*field)
		if err != nil {
			return Message{}, err
		}
	}
	return message, nil
}

// split cuts a text at the breaks that fall within a marker, and drops the others.
func (m *markers) split(escaped string) (parts []string) {
	pieces := strings.Split(escaped, m.mark)
	text := strings.Join(pieces, "")
	start, end := 0, 0
	for _, piece := range pieces[:len(pieces)-1] {
		end += len(piece)
		_, size := utf8.DecodeLastRuneInString(piece)
		if size > 0 && m.at(text[end-size:]) != "" {
			parts, start = append(parts, text[start:end]), end
		}
	}
	return append(parts, text[start:])
}

// tokenizeParts joins the tokens of each part.
func (m *Model) tokenizeParts(parts []string) ([]host.Token, error) {
	tokens, err := m.Tokenize(parts[0], true)
	if err != nil || len(parts) == 1 {
		return tokens, err
	}
	// Some tokenizers start every text with a space. That goes to this character, which no token spans.
	const lead = "\U0010FFFD"
	leadTokens, err := m.Tokenize(lead, false)
	if err != nil {
		return nil, err
	}
	for _, part := range parts[1:] {
		more, err := m.Tokenize(lead+part, true)
		if len(more) >= len(leadTokens) && slices.Equal(more[:len(leadTokens)], leadTokens) {
			more = more[len(leadTokens):]
		} else if err == nil {
			more, err = m.Tokenize(part, true)
		}
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, more...)
	}
	return tokens, nil
}
