package contract

import (
	"strings"
	"unicode"

	"github.com/wasmsample/wasmsample/internal/params"
)

// MaxMessageBytes bounds a log line or an error message.
const MaxMessageBytes = 1 << 10

// Sanitize makes a guest's text safe to show. The result is [Printable], and is only a note if the
// text holds a secret parameter.
func Sanitize(text string, secrets params.Secrets) string {
	// Look for secrets first, since one may hold a character that Printable replaces.
	text = secrets.Censor(text[:min(len(text), MaxMessageBytes)])
	printable := Printable(text)
	if printable == text {
		return text
	}
	return secrets.Censor(printable)
}

// Printable shortens a guest's text, and replaces whatever could act on a terminal or forge a line.
func Printable[T string | []byte](text T) string {
	return strings.Map(func(r rune) rune {
		if notPrintable(r) {
			return ' '
		}
		return r
	}, string(text[:min(len(text), MaxMessageBytes)]))
}

func notPrintable(r rune) bool { return !unicode.IsPrint(r) }

// FirstLine drops the stack trace from one of wazero's errors.
func FirstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return strings.TrimSuffix(line, " (recovered by wazero)")
}

// Summary is [FirstLine] made [Printable], since the error can quote the module's names.
func Summary(err error) string { return Printable(FirstLine(err)) }
