package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/convert"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

// A choice is the parts of a GGUF model, or else a checkpoint to convert.
type choice struct {
	parts    []string
	settings []string
	matrices gguf.Type
}

// choose picks among the files of a repository or a folder. The wanted file and quantisation may be empty.
func choose(files []string, file, quantisation string) (choice, error) {
	ggufs := slices.DeleteFunc(slices.Sorted(slices.Values(files)), func(name string) bool {
		return !strings.EqualFold(path.Ext(name), ".gguf") || strings.HasPrefix(path.Base(name), ".") // macOS leaves ._ files
	})
	models := slices.DeleteFunc(slices.Clone(ggufs), isHelper)
	if certain := slices.DeleteFunc(slices.Clone(models), possibleDraft.MatchString); len(certain) > 0 || convert.Settings(files) != nil {
		models = certain
	}
	switch {
	case file == "model.safetensors":
		return chooseCheckpoint(files, nil, quantisation)
	case file == "":
		file = best(models, quantisation)
	case quantisation != "":
		return choice{}, errors.New("give a file or a quantisation, and not both")
	case len(ggufs) == 0:
		return choice{}, fmt.Errorf("there is no GGUF file %q, nor any other; leave the file out to convert a safetensors checkpoint", file)
	case !slices.Contains(ggufs, file):
		return choice{}, errors.New(suggest.Unknown("GGUF file", file, ggufs))
	}
	if file == "" {
		if len(ggufs) > 0 && len(models) == 0 && convert.Settings(files) == nil {
			return choice{}, fmt.Errorf("its GGUF files are drafts, projectors or importance matrices, and no model; to load one all the same, add /%s", ggufs[0])
		}
		return chooseCheckpoint(files, models, quantisation)
	}
	for _, part := range parts(file) {
		if !slices.Contains(ggufs, part) {
			return choice{}, fmt.Errorf("part %q of the model is missing", part)
		}
	}
	return choice{parts: parts(file)}, nil
}

// chooseCheckpoint takes the GGUF models, none of which was wanted, only for its error.
func chooseCheckpoint(files, models []string, quantisation string) (choice, error) {
	var offered []string
	for _, name := range models {
		offered = append(offered, cmp.Or(quantisationOf(name), name))
	}
	if settings := convert.Settings(files); settings != nil {
		for _, matrices := range gguf.Types {
			if quantisation == "" || canonical(quantisation) == matrices.String() {
				return choice{settings: settings, matrices: matrices}, nil
			}
			offered = append(offered, matrices.String())
		}
	}
	if offered == nil {
		return choice{}, errors.New("it has neither a GGUF file nor a safetensors checkpoint")
	}
	slices.Sort(offered)
	return choice{}, errors.New(suggest.Unknown("quantisation", quantisation, slices.Compact(offered)))
}

var (
	// helperName matches multimodal projectors, importance matrices, and drafts for speculative decoding.
	helperName = regexp.MustCompile(`(?i:mmproj|(^|[-_./])(eagle3|dflash|dspark)|(^|/)(mtp|imatrix)[-_./]|(f16|f32)[-_.]imatrix|\.imatrix\.gguf$)|[-_.]mtp-`)
	// possibleDraft also matches whole models, such as those that have an MTP head. They are taken for
	// drafts if there is any other model.
	possibleDraft = regexp.MustCompile(`(?i)(^|[-_./])(mtp|draft)[-_.]`)

	quantisationName = regexp.MustCompile(`(?i)(?:^|[-_./])((?:UD-)?(?:[IT]?Q\d(?:_[A-Z0-9]{1,3})*|BF16|FP?16|FP?32|[MN][XV]FP4(?:_MOE)?))(?:[-./]|$)`)
	splitName        = regexp.MustCompile(`^(.*)-\d{5}-of-(\d{5})\.gguf$`)
)

// isHelper reports whether a GGUF file is something other than a model that can write by itself.
// A model that was quantised with an importance matrix may say so, but then it also says how.
func isHelper(name string) bool {
	return helperName.MatchString(name) || strings.Contains(strings.ToLower(path.Base(name)), "imatrix") && quantisationOf(name) == ""
}

// quantisationOf returns the last that a file's name has, or "".
func quantisationOf(name string) (quantisation string) {
	for {
		match := quantisationName.FindStringSubmatchIndex(name)
		if match == nil {
			return canonical(quantisation)
		}
		quantisation, name = name[match[2]:match[3]], name[match[3]:]
	}
}

var floatSpellings = strings.NewReplacer("FP16", "F16", "FP32", "F32")

func canonical(quantisation string) string {
	return floatSpellings.Replace(strings.ToUpper(quantisation))
}

// preferred quantisations, best first. Q4_K_M is the usual trade of size for quality.
var preferred = []string{"Q4_K_M", "Q8_0", "Q4_0", "F16", "BF16"}

// best returns the model with a quantisation, or with none asked for the most preferred, or else "".
func best(models []string, quantisation string) string {
	wanted := preferred
	if quantisation != "" {
		wanted = []string{canonical(quantisation)}
	}
	for _, each := range wanted {
		if name := find(models, each); name != "" {
			return name
		}
	}
	if quantisation == "" && len(models) > 0 {
		return models[0]
	}
	return ""
}

// find prefers a model of just that quantisation. Failing one, it takes a name that has it as a
// whole word, as UD-Q4_K_XL has Q4_K_XL, and as BF16 does not have F16.
func find(models []string, quantisation string) string {
	word := regexp.MustCompile(`(?i)(^|[-./])` + regexp.QuoteMeta(strings.ToValidUTF8(quantisation, "?")) + `[-.]`)
	for _, matches := range []func(string) bool{func(name string) bool { return quantisationOf(name) == quantisation }, word.MatchString} {
		if i := slices.IndexFunc(models, matches); i >= 0 {
			return models[i]
		}
	}
	return ""
}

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
