// Package scaffold starts a plugin's project. The project carries its SDK, so it builds anywhere,
// with no download.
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

// Languages are those that have an SDK.
var Languages = []string{"go", "c", "rust"}

// sdkFiles says, for each language, which files of the SDKs go to which folder of a project.
var sdkFiles = map[string]map[string]string{
	"go":   {"LICENSE": "sdk", "abi/abi.go": "sdk/abi", "plugins/sdk/*.go": "sdk/plugins/sdk"},
	"c":    {"abi/wasmsample.h": "."},
	"rust": {"LICENSE": "sdk", "plugins/sdk/rust/Cargo.toml": "sdk", "plugins/sdk/rust/src/*.rs": "sdk/src"},
}

// goodName suits a Go module, a Cargo package, a file and a registry alike.
var goodName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

// Name returns the name of the plugin in a folder, which is that of the folder.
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
	if !goodName.MatchString(name) {
		return fmt.Errorf("%q cannot name a plugin: use up to 64 letters, digits, _ and -, starting with a letter", name)
	}
	if name == "wasmsample" {
		return errors.New("wasmsample is the name of the SDK; give the plugin another")
	}
	files, err := project(language, name)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if _, err := fs.Stat(files, entry.Name()); err == nil || !strings.HasPrefix(entry.Name(), ".") {
			return fmt.Errorf("%s already holds %s; give a folder that is new or empty", dir, entry.Name())
		}
	}
	return os.CopyFS(dir, files)
}

func project(language, name string) (fstest.MapFS, error) {
	files := fstest.MapFS{}
	for pattern, folder := range sdkFiles[language] {
		sources, _ := fs.Glob(wasmsample.SDKs, pattern) // the patterns are sound
		for _, source := range sources {
			text, err := wasmsample.SDKs.ReadFile(source)
			if err != nil {
				return nil, err
			}
			if !strings.HasSuffix(source, "_test.go") {
				files[path.Join(folder, path.Base(source))] = &fstest.MapFile{Data: text}
			}
		}
	}
	for _, root := range []string{"templates/all", "templates/" + language} {
		if err := fs.WalkDir(templates, root, func(source string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			var text bytes.Buffer
			t, err := template.ParseFS(templates, source)
			if err == nil {
				err = t.Execute(&text, struct{ Name, Language string }{name, language})
			}
			files[strings.TrimSuffix(source[len(root)+1:], ".tmpl")] = &fstest.MapFile{Data: text.Bytes()}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return files, nil
}
