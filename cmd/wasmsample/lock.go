package main

import (
	"bytes"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/internal/plugin/lock"
	"github.com/wasmsample/wasmsample/internal/source"
	"github.com/wasmsample/wasmsample/internal/yamldoc"
)

func lockCommand() *cobra.Command {
	var sandbox sandboxFlags
	var update bool
	cmd := &cobra.Command{
		Use:   "lock FILE",
		Short: "Write the digests of a manifest's plugins into it",
		Long: "Write the digests of a manifest's plugins into it, and print them. The manifest then loads only those\n" +
			"modules, and takes those of registries from the cache, with no network. Its layout and comments stay.",
		Args:              exactly("a manifest"),
		ValidArgsFunction: cobra.FixedCompletions(manifestExtensions, cobra.ShellCompDirectiveFilterFileExt),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			path := args[0]
			text, err := source.Read("", path, yamldoc.MaxBytes)
			if err != nil {
				return about(path, err)
			}
			finder := sandbox.finder(filepath.Dir(path))
			locked, pins, err := lock.Manifest(path, text, update, func(reference string) ([]byte, string, error) {
				found, err := finder.Find(cmd.Context(), reference)
				return found.Code, found.Digest, err
			})
			if err == nil && !bytes.Equal(locked, text) {
				err = save(path, locked)
			}
			if err != nil {
				return err
			}
			for _, pin := range pins {
				cmd.Printf("%s  %s\n", pin.SHA256, pin.Reference)
			}
			if pins == nil {
				cmd.PrintErrln("note: it has no plugin to lock; the bundled ones come with this binary")
			}
			return nil
		}),
	}
	sandbox.addFinding(cmd)
	cmd.Flags().BoolVar(&update, "update", false, "replace the pins with what the files and tags hold now")
	return cmd
}
