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

// Tool returns the first of llama.cpp's programs on PATH with a name and the linked library's release.
// Another release would be a comparison with other samplers and other kernels.
func Tool(name string) (string, error) {
	wanted, others := releaseNumber.FindString(llama.Version()), ""
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		output, _ := exec.Command(path, "--version").CombinedOutput() // one that fails matches nothing
		if match := reportedVersion.FindSubmatch(output); match != nil && releaseNumber.FindString(string(match[1])) == wanted && wanted != "" {
			return path, nil
		}
		others += fmt.Sprintf(" (%s is of another release)", path)
	}
	return "", fmt.Errorf("%s of llama.cpp %s is not on PATH%s; `make llama-tools` compiles it", name, wanted, others)
}
