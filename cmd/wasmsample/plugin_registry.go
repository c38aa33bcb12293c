package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/internal/plugin/oci"
	"github.com/wasmsample/wasmsample/internal/plugin/signing"
	"github.com/wasmsample/wasmsample/internal/source"
)

const referenceArgument = "a reference such as oci://ghcr.io/owner/name:tag"

func pluginPushCommand() *cobra.Command {
	var f pluginFlags
	cmd := &cobra.Command{
		Use:     "push PLUGIN REFERENCE",
		Short:   "Publish a plugin and its signature to an OCI registry, and print its pinned reference",
		Example: "  wasmsample plugin push mine.wasm oci://ghcr.io/owner/mine:1.0",
		Args:    exactly("a .wasm file", referenceArgument),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			found, plugin, err := f.open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			defer plugin.Close()
			if found.Signature != nil {
				if err := signing.CheckFresh(found.Code, found.Signature); err != nil {
					return about(args[0], err)
				}
			}
			pinned, err := oci.Push(cmd.Context(), args[1], found.Code, found.Signature, plugin.Describe())
			if err == nil {
				cmd.Println(pinned)
			}
			return about(args[1], err)
		}),
	}
	f.add(cmd)
	return cmd
}

func pluginPullCommand() *cobra.Command {
	var sandbox sandboxFlags
	var output string
	cmd := &cobra.Command{
		Use:     "pull REFERENCE",
		Short:   "Download a plugin and its signature from an OCI registry, and print the module's path",
		Example: "  wasmsample plugin pull oci://ghcr.io/owner/mine:1.0 --trusted-key owner.pub",
		Args:    exactly(referenceArgument),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			reference := args[0]
			if !source.IsOCI(reference) {
				reference = source.OCIScheme + reference
			}
			found, err := sandbox.find(cmd.Context(), reference)
			if err != nil {
				return err
			}
			return keepPulled(cmd, found, output, oci.FileName(reference))
		}),
	}
	sandbox.addFinding(cmd)
	cmd.Flags().VarP(nameFlag{&output}, "output", "o", "`FILE` to write (default: the repository's last name, with .wasm)")
	return cmd
}

// keepPulled replaces a file only if output names it.
func keepPulled(cmd *cobra.Command, found oci.Artifact, output, name string) error {
	path := output
	if info, err := os.Stat(output); output == "" || strings.HasSuffix(output, "/") || err == nil && info.IsDir() {
		path = filepath.Join(output, name)
	} else if err == nil && !info.Mode().IsRegular() {
		return save(path, found.Code)
	}
	signature := path + source.SignatureSuffix
	for file, content := range map[string][]byte{path: found.Code, signature: found.Signature} {
		if old, err := os.ReadFile(file); err == nil && path != output && content != nil && !bytes.Equal(old, content) {
			return fmt.Errorf("%s holds another module or signature; to replace it, give -o %[1]s", path)
		}
	}
	old, _ := os.ReadFile(path) // it may be absent
	err := saveAndName(cmd, path, found.Code)
	switch {
	case err != nil:
		return err
	case found.Signature != nil:
		return save(signature, found.Signature)
	case old != nil && !bytes.Equal(old, found.Code):
		return os.RemoveAll(signature) // that of the module that is gone
	}
	return nil
}
