package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/wasmsample/wasmsample/internal/plugin/fetch"
	"github.com/wasmsample/wasmsample/internal/plugin/signing"
	"github.com/wasmsample/wasmsample/internal/source"
)

const passwordVariable = "WASMSAMPLE_KEY_PASSWORD"

func pluginKeygenCommand() *cobra.Command {
	var noPassword bool
	cmd := &cobra.Command{
		Use:   "keygen NAME",
		Short: "Make a minisign key: NAME.key to keep secret, and NAME.pub to hand out",
		Long:  "Make a minisign key: NAME.key to keep secret, and NAME.pub to hand out.\nIts password comes from $" + passwordVariable + ", or else the terminal.",
		Args:  exactly("a name for the key's two files"),
		RunE: work(func(cmd *cobra.Command, args []string) (err error) {
			var password string
			if !noPassword {
				password, err = newPassword(cmd)
				if err != nil {
					return err
				}
			}
			name := strings.TrimSuffix(args[0], ".key")
			secret, public, err := signing.NewKey(password)
			if err == nil {
				err = create(name+".key", secret, 0o600)
			}
			if err != nil {
				return err
			}
			if err := create(name+".pub", public, 0o644); err != nil {
				return errors.Join(err, os.Remove(name+".key"))
			}
			cmd.Printf("%s.key\n%[1]s.pub\n", name)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&noPassword, "no-password", false, "leave the secret key unencrypted")
	return cmd
}

func newPassword(cmd *cobra.Command) (string, error) {
	password, err := askPassword(cmd, "password for the new key")
	if err != nil || password == "" {
		return "", fmt.Errorf("%w; or give --no-password", cmp.Or(err, errors.New("the password is empty")))
	}
	if again, err := askPassword(cmd, "and again"); err != nil || again != password {
		return "", cmp.Or(err, errors.New("the passwords differ"))
	}
	return password, nil
}

func askPassword(cmd *cobra.Command, prompt string) (string, error) {
	if password := os.Getenv(passwordVariable); password != "" {
		return password, nil
	}
	errNoTerminal := errors.New("there is no terminal on which to ask for a password; set " + passwordVariable)
	file, ok := cmd.InOrStdin().(*os.File)
	if !ok {
		return "", errNoTerminal
	}
	state, err := term.MakeRaw(int(file.Fd())) // so that Ctrl-C ends the read, and the echo comes back
	if err != nil {
		return "", errNoTerminal
	}
	password, err := term.NewTerminal(readWriter{file, cmd.ErrOrStderr()}, "").ReadPassword(prompt + ": ")
	if err != nil {
		err = errors.New("no password was given")
	}
	return password, errors.Join(err, term.Restore(int(file.Fd()), state))
}

func pluginSignCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:     "sign FILE",
		Short:   "Sign a module, and print the path of its signature, which is beside it",
		Example: "  wasmsample plugin sign mine.wasm --key owner.key",
		Args:    exactly("a .wasm file"),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			if source.IsBundled(args[0]) || source.IsOCI(args[0]) {
				return about(args[0], errors.New("only a file can be signed; its path has a dot or a slash"))
			}
			found, err := fetch.Finder{}.Find(cmd.Context(), args[0])
			if err != nil {
				return about(args[0], err)
			}
			secret, err := source.ReadFile(key, source.MaxSignatureBytes)
			if err != nil {
				return err
			}
			signature, err := signing.Sign(found.Code, secret, func() (string, error) { return askPassword(cmd, "password for the key") })
			if err != nil {
				return about(key, err)
			}
			return saveAndName(cmd, args[0]+source.SignatureSuffix, signature)
		}),
	}
	cmd.Flags().Var(nameFlag{&key}, "key", "`FILE` of a secret key, from `plugin keygen` or minisign")
	_ = cmd.MarkFlagRequired("key") // fails only for an unknown flag
	return cmd
}

func pluginVerifyCommand() *cobra.Command {
	var sandbox sandboxFlags
	cmd := &cobra.Command{
		Use:     "verify PLUGIN",
		Short:   "Check that a trusted key signed a plugin",
		Example: "  wasmsample plugin verify oci://ghcr.io/owner/mine:1.0 --trusted-key owner.pub",
		Args:    exactly("a .wasm file or an oci:// reference"),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			found, err := sandbox.find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			id, err := signing.Keyring(sandbox.keys).Signer(found.Code, found.Signature)
			if err == nil {
				cmd.Printf("%s: signed by key %s\n", args[0], id)
			}
			return about(args[0], err)
		}),
	}
	sandbox.addFinding(cmd)
	_ = cmd.MarkFlagRequired("trusted-key") // fails only for an unknown flag
	return cmd
}
