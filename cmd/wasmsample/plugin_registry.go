package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/internal/oci"
	"github.com/wasmsample/wasmsample/internal/signing"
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
			path := cmp.Or(output, oci.FileName(reference))
			if old, err := os.ReadFile(path); err == nil && output == "" && !bytes.Equal(old, found.Code) {
				return errors.New(path + " holds another module; to replace it, name it with -o")
			}
			if err := saveAndName(cmd, path, found.Code); err != nil || found.Signature == nil || strings.HasPrefix(path, "/dev/") {
				return err
			}
			if err := save(path+source.SignatureSuffix, found.Signature); err != nil {
				return fmt.Errorf("its signature: %w", err)
			}
			return nil
		}),
	}
	sandbox.addFinding(cmd)
	cmd.Flags().VarP(nameFlag{&output}, "output", "o", "`FILE` to write (default: the repository's last name, with .wasm)")
	return cmd
}
