package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/wasmsample/wasmsample/internal/gguf"
	"github.com/wasmsample/wasmsample/internal/model/convert"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

// A choice is a GGUF model, or else a checkpoint to convert.
type choice struct {
	parts []string // of the GGUF model; nil for a checkpoint

	settings []string // the checkpoint's files, other than its weights
	matrices gguf.Type
}

// choose picks among the files of a repository or a folder. The wanted file and quantisation may be empty.
func choose(files []string, file, quantisation string) (choice, error) {
	if file == "model.safetensors" {
		return chooseCheckpoint(files, nil, quantisation)
	}
	ggufs := ggufFiles(files)
	if file != "" {
		return chooseNamed(ggufs, file, quantisation)
	}
	hasCheckpoint := convert.Settings(files) != nil
	models := modelsAmong(ggufs, hasCheckpoint)
	if model := best(models, quantisation); model != "" {
		return chooseParts(ggufs, model)
	}
	if len(ggufs) > 0 && len(models) == 0 && !hasCheckpoint {
		return choice{}, fmt.Errorf("its GGUF files are drafts, projectors or importance matrices, and no model; "+
			"to load one all the same, add /%s", ggufs[0])
	}
	return chooseCheckpoint(files, models, quantisation)
}

// ggufFiles returns the GGUF files in order, without hidden ones, such as the ._ files that macOS leaves.
func ggufFiles(files []string) []string {
	return slices.DeleteFunc(slices.Sorted(slices.Values(files)), func(name string) bool {
		return !strings.EqualFold(path.Ext(name), ".gguf") || strings.HasPrefix(path.Base(name), ".")
	})
}

// modelsAmong leaves out the auxiliary files. It keeps possible drafts only if there is no other model.
func modelsAmong(ggufs []string, hasCheckpoint bool) []string {
	models := slices.DeleteFunc(slices.Clone(ggufs), isAuxiliary)
	withoutDrafts := slices.DeleteFunc(slices.Clone(models), possibleDraft.MatchString)
	if len(withoutDrafts) > 0 || hasCheckpoint {
		return withoutDrafts
	}
	return models
}

func chooseNamed(ggufs []string, file, quantisation string) (choice, error) {
	switch {
	case quantisation != "":
		return choice{}, errors.New("give a file or a quantisation, and not both")
	case len(ggufs) == 0:
		return choice{}, fmt.Errorf("there is no GGUF file %q, nor any other; "+
			"leave the file out to convert a safetensors checkpoint", file)
	case !slices.Contains(ggufs, file):
		return choice{}, errors.New(suggest.Unknown("GGUF file", file, ggufs))
	}
	return chooseParts(ggufs, file)
}

func chooseParts(ggufs []string, file string) (choice, error) {
	all := parts(file)
	if err := checkPresent(all, ggufs); err != nil {
		return choice{}, err
	}
	return choice{parts: all}, nil
}

func checkPresent(parts, files []string) error {
	for _, part := range parts {
		if !slices.Contains(files, part) {
			return fmt.Errorf("part %q of the model is missing", part)
		}
	}
	return nil
}

// chooseCheckpoint is for when none of the GGUF models is wanted. Its error lists their quantisations.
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

// preferred lists quantisations, best first. Q4_K_M is the usual trade of size for quality.
var preferred = []string{"Q4_K_M", "Q8_0", "Q4_0", "F16", "BF16"}

// best returns the model that has a quantisation, or "". If none is given, it picks the most preferred.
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

// find prefers a model of exactly that quantisation. Failing one, it takes a name that has it as a
// whole word: UD-Q4_K_XL has Q4_K_XL, but BF16 does not have F16.
func find(models []string, quantisation string) string {
	for _, name := range models {
		if quantisationOf(name) == quantisation {
			return name
		}
	}
	word := regexp.MustCompile(`(?i)(^|[-./])` + regexp.QuoteMeta(strings.ToValidUTF8(quantisation, "?")) + `[-.]`)
	for _, name := range models {
		if word.MatchString(name) {
			return name
		}
	}
	return ""
}
