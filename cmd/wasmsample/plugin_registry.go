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
		Args:    exactArgs("a .wasm file", referenceArgument),
		RunE: commandBody(func(cmd *cobra.Command, args []string) error {
			found, plugin, err := f.open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			defer plugin.Close()
			if found.Signature != nil {
				if err := signing.CheckFresh(found.Code, found.Signature); err != nil {
					return prefixError(args[0], err)
				}
			}
			pinned, err := oci.Push(cmd.Context(), args[1], found.Code, found.Signature, plugin.Describe())
			if err != nil {
				return prefixError(args[1], err)
			}
			cmd.Println(pinned)
			return nil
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
		Args:    exactArgs(referenceArgument),
		RunE: commandBody(func(cmd *cobra.Command, args []string) error {
			reference := args[0]
			if !source.IsOCI(reference) {
				reference = source.OCIScheme + reference
			}
			found, err := sandbox.find(cmd.Context(), reference)
			if err != nil {
				return err
			}
			return savePulled(cmd, found, output, oci.FileName(reference))
		}),
	}
	sandbox.addFetchFlags(cmd)
	cmd.Flags().VarP(nameFlag{&output}, "output", "o",
		"`FILE` to write (default: the last part of the repository's name, with .wasm added)")
	return cmd
}

// savePulled writes a module and its signature. The output may name a file, name a folder, or be empty. An
// existing file is replaced only if output names it.
func savePulled(cmd *cobra.Command, found oci.Artifact, output, defaultName string) error {
	info, err := os.Stat(output)
	exists := err == nil
	if output == "" || strings.HasSuffix(output, "/") || exists && info.IsDir() {
		path := filepath.Join(output, defaultName)
		if holdsOtherContent(path, found.Code) || holdsOtherContent(path+source.SignatureSuffix, found.Signature) {
			return fmt.Errorf("%s holds another module or signature; to replace it, give -o %[1]s", path)
		}
		return saveWithSignature(cmd, path, found)
	}
	if exists && !info.Mode().IsRegular() { // a pipe or a device has no place for a signature beside it
		return saveFile(output, found.Code)
	}
	return saveWithSignature(cmd, output, found)
}

func saveWithSignature(cmd *cobra.Command, path string, found oci.Artifact) error {
	replacesAnotherModule := holdsOtherContent(path, found.Code)
	if err := saveAndPrintPath(cmd, path, found.Code); err != nil {
		return err
	}
	signaturePath := path + source.SignatureSuffix
	if found.Signature != nil {
		return saveFile(signaturePath, found.Signature)
	}
	if replacesAnotherModule {
		return os.RemoveAll(signaturePath) // any signature there is the old module's
	}
	return nil
}

// holdsOtherContent reports whether writing content to a path would change an existing file. Nil content is
// never written.
func holdsOtherContent(path string, content []byte) bool {
	old, err := os.ReadFile(path)
	return err == nil && content != nil && !bytes.Equal(old, content)
}
