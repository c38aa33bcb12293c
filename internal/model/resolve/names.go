package resolve

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// What a GGUF file holds is told from its name, so that nothing is downloaded in order to choose.
var (
	// auxiliaryName matches multimodal projectors, drafts for speculative decoding, and importance matrices.
	auxiliaryName = regexp.MustCompile(`(?i:mmproj|(^|[-_./])(eagle3|dflash|dspark)|(^|/)(mtp|imatrix)[-_./]|` +
		`(f16|f32)[-_.]imatrix|\.imatrix\.gguf$)|[-_.]mtp-`)
	// possibleDraft matches drafts, but also whole models, such as those that have an MTP head.
	possibleDraft = regexp.MustCompile(`(?i)(^|[-_./])(mtp|draft)[-_.]`)

	quantisationName = regexp.MustCompile(`(?i)(?:^|[-_./])` +
		`((?:UD-)?(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})*|BF16|FP?16|FP?32|[MN][XV]FP4(?:_MOE)?))` +
		`(?:[-./]|$)`)
	splitName = regexp.MustCompile(`^(.*)-\d{5}-of-(\d{5})\.gguf$`)
)

// isAuxiliary reports whether a GGUF file is something other than a model that can generate by itself.
func isAuxiliary(name string) bool {
	// A model that was quantised with an importance matrix may say so, but then it names its quantisation too.
	isImportanceMatrix := strings.Contains(strings.ToLower(path.Base(name)), "imatrix") && quantisationOf(name) == ""
	return isImportanceMatrix || auxiliaryName.MatchString(name)
}

// quantisationOf returns the last quantisation in a file's name, or "".
func quantisationOf(name string) string {
	var last string
	for {
		match := quantisationName.FindStringSubmatchIndex(name)
		if match == nil {
			return canonical(last)
		}
		start, end := match[2], match[3] // of the first group
		last = name[start:end]
		name = name[end:]
	}
}

var floatSpellings = strings.NewReplacer("FP16", "F16", "FP32", "F32")

func canonical(quantisation string) string {
	return floatSpellings.Replace(strings.ToUpper(quantisation))
}

// parts lists all the files of the model to which a file belongs.
func parts(name string) []string {
	match := splitName.FindStringSubmatch(name)
	if match == nil {
		return []string{name}
	}
	stem, total := match[1], match[2]
	count, _ := strconv.Atoi(total) // the pattern matches five digits
	names := make([]string, max(count, 1))
	for i := range names {
		names[i] = fmt.Sprintf("%s-%05d-of-%s.gguf", stem, i+1, total)
	}
	return names
}

// firstPart returns the file that llama.cpp must be given for a model.
func firstPart(path string) string { return parts(path)[0] }
