package main

import (
	"bytes"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/internal/plugin/lock"
	"github.com/wasmsample/wasmsample/internal/source"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

type lockFlags struct {
	sandbox sandboxFlags
	update  bool
}

func lockCommand() *cobra.Command {
	var f lockFlags
	cmd := &cobra.Command{
		Use:   "lock FILE",
		Short: "Write the digests of a manifest's plugins into the manifest",
		Long: `Write the digests of a manifest's plugins into the manifest, and print them. The manifest then loads
only those exact modules. Modules from a registry come from the cache, so no network is needed.
The manifest's layout and comments are kept.`,
		Args:              exactArgs("a manifest"),
		ValidArgsFunction: cobra.FixedCompletions(manifestExtensions, cobra.ShellCompDirectiveFilterFileExt),
		RunE:              commandBody(func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) }),
	}
	f.sandbox.addFetchFlags(cmd)
	cmd.Flags().BoolVar(&f.update, "update", false,
		"replace existing digests with those of the modules that the files and tags currently hold")
	return cmd
}

func (f *lockFlags) run(cmd *cobra.Command, path string) error {
	text, err := source.Read("", path, yamldoc.MaxBytes)
	if err != nil {
		return prefixError(path, err)
	}
	finder := f.sandbox.finder(filepath.Dir(path))
	locked, pins, err := lock.Manifest(path, text, f.update, func(reference string) ([]byte, string, error) {
		found, err := finder.Find(cmd.Context(), reference)
		return found.Code, found.Digest, err
	})
	if err != nil {
		return err
	}
	if !bytes.Equal(locked, text) {
		if err := saveFile(path, locked); err != nil {
			return err
		}
	}
	for _, pin := range pins {
		cmd.Printf("%s  %s\n", pin.SHA256, pin.Reference)
	}
	if len(pins) == 0 {
		cmd.PrintErrln("note: the manifest has no plugin to lock; bundled plugins come with this binary")
	}
	return nil
}
