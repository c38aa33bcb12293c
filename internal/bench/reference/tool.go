package reference

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/wasmsample/wasmsample/llama"
)

var (
	reportedVersion = regexp.MustCompile(`version: (\S+)`)
	releaseNumber   = regexp.MustCompile(`^\d+\.\d+`)
)

// Tool finds one of llama.cpp's programs on PATH. It skips a program whose release differs from the linked
// library's, because that program would have other samplers and other kernels.
func Tool(name string) (string, error) {
	wanted := releaseNumber.FindString(llama.Version())
	var skipped string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		if wanted != "" && releaseOf(path) == wanted {
			return path, nil
		}
		skipped += fmt.Sprintf(" (%s is of another release)", path)
	}
	return "", fmt.Errorf("%s of llama.cpp %s is not on PATH%s; `make llama-tools` compiles it", name, wanted, skipped)
}

// releaseOf returns the release that a program reports, or "".
func releaseOf(program string) string {
	output, _ := exec.Command(program, "--version").CombinedOutput() // a program that fails reports no version
	match := reportedVersion.FindSubmatch(output)
	if match == nil {
		return ""
	}
	return releaseNumber.FindString(string(match[1]))
}
