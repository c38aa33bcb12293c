// Package scaffold creates a new plugin project. The project includes a copy of its SDK, so it builds
// anywhere, with no download.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing/fstest"
	"text/template"

	"github.com/wasmsample/wasmsample"
)

//go:embed all:templates
var templates embed.FS

// Languages lists the languages that have an SDK.
var Languages = []string{"go", "c", "rust"}

// sdkFiles maps, for each language, a pattern of the SDK's files to their folder in a project.
var sdkFiles = map[string]map[string]string{
	"go":   {"LICENSE": "sdk", "abi/abi.go": "sdk/abi", "plugins/sdk/*.go": "sdk/plugins/sdk"},
	"c":    {"abi/wasmsample.h": "."},
	"rust": {"LICENSE": "sdk", "plugins/sdk/rust/Cargo.toml": "sdk", "plugins/sdk/rust/src/*.rs": "sdk/src"},
}

// validName matches a name that is valid for a Go module, a Cargo package, a file and an OCI repository.
var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

// Name returns the name of the plugin whose project is in a folder. A plugin is named after its folder.
func Name(dir string) (string, error) {
	absolute, err := filepath.Abs(dir)
	return filepath.Base(absolute), err
}

// New writes a project into a folder that is new, or has nothing but hidden files. It overwrites nothing.
func New(language, dir string) error {
	name, err := Name(dir)
	if err != nil {
		return err
	}
	if !validName.MatchString(name) {
		return fmt.Errorf(
			"%q cannot name a plugin: use up to 64 letters, digits, _ and -, starting with a letter", name)
	}
	if name == "wasmsample" {
		return errors.New("wasmsample is the name of the SDK; give the plugin another name")
	}
	files := fstest.MapFS{}
	if err := addSDK(files, language); err != nil {
		return err
	}
	data := templateData{Name: name, Language: language}
	for _, root := range []string{"templates/all", "templates/" + language} {
		if err := addTemplates(files, root, data); err != nil {
			return err
		}
	}
	if err := checkFolder(dir, files); err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

// checkFolder refuses a folder that has a visible file, or a hidden one that the project would replace.
func checkFolder(dir string, project fs.FS) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		_, err := fs.Stat(project, entry.Name())
		isInProject := err == nil
		if isInProject || !strings.HasPrefix(entry.Name(), ".") {
			return fmt.Errorf("%s already holds %s; give a folder that is new or empty", dir, entry.Name())
		}
	}
	return nil
}

// addSDK copies a language's SDK, without its tests, into a project.
func addSDK(project fstest.MapFS, language string) error {
	for pattern, folder := range sdkFiles[language] {
		sources, err := fs.Glob(wasmsample.SDKs, pattern)
		if err != nil {
			return err
		}
		for _, source := range sources {
			if strings.HasSuffix(source, "_test.go") {
				continue
			}
			text, err := wasmsample.SDKs.ReadFile(source)
			if err != nil {
				return err
			}
			project[path.Join(folder, path.Base(source))] = &fstest.MapFile{Data: text}
		}
	}
	return nil
}

type templateData struct{ Name, Language string }

// addTemplates renders each template under root into a project.
func addTemplates(project fstest.MapFS, root string, data templateData) error {
	return fs.WalkDir(templates, root, func(source string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		parsed, err := template.ParseFS(templates, source)
		if err != nil {
			return err
		}
		var text bytes.Buffer
		if err := parsed.Execute(&text, data); err != nil {
			return err
		}
		name := strings.TrimSuffix(strings.TrimPrefix(source, root+"/"), ".tmpl")
		project[name] = &fstest.MapFile{Data: text.Bytes()}
		return nil
	})
}
