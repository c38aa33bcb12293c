package main

import (
	"errors"
	"fmt"
	"io"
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
		Short: "Create a minisign key pair: NAME.key to keep secret, and NAME.pub to share",
		Long: "Create a minisign key pair: NAME.key to keep secret, and NAME.pub to share.\n" +
			"The password comes from $" + passwordVariable + " or, if that is not set, from the terminal.",
		Args: exactArgs("a name for the key's two files"),
		RunE: commandBody(func(cmd *cobra.Command, args []string) error {
			name := strings.TrimSuffix(args[0], ".key")
			if noPassword {
				return createKeyPair(cmd, name, "")
			}
			password, err := askNewPassword(cmd)
			if err != nil {
				return err
			}
			return createKeyPair(cmd, name, password)
		}),
	}
	cmd.Flags().BoolVar(&noPassword, "no-password", false, "leave the secret key unencrypted")
	return cmd
}

func createKeyPair(cmd *cobra.Command, name, password string) error {
	secret, public, err := signing.NewKey(password)
	if err != nil {
		return err
	}
	secretPath, publicPath := name+".key", name+".pub"
	if err := createFile(secretPath, secret, 0o600); err != nil {
		return err
	}
	if err := createFile(publicPath, public, 0o644); err != nil {
		return errors.Join(err, os.Remove(secretPath))
	}
	cmd.Printf("%s\n%s\n", secretPath, publicPath)
	return nil
}

func askNewPassword(cmd *cobra.Command) (string, error) {
	password, err := askPassword(cmd, "password for the new key")
	if err != nil {
		return "", fmt.Errorf("%w; or give --no-password", err)
	}
	if password == "" {
		return "", errors.New("the password is empty; to have none, give --no-password")
	}
	repeated, err := askPassword(cmd, "repeat the password")
	if err != nil {
		return "", err
	}
	if repeated != password {
		return "", errors.New("the passwords differ")
	}
	return password, nil
}

type readWriter struct {
	io.Reader
	io.Writer
}

// askPassword returns the password from the environment, or else reads one from the terminal.
func askPassword(cmd *cobra.Command, prompt string) (string, error) {
	if password := os.Getenv(passwordVariable); password != "" {
		return password, nil
	}
	errNoTerminal := errors.New("there is no terminal on which to ask for a password; set " + passwordVariable)
	file, ok := cmd.InOrStdin().(*os.File)
	if !ok {
		return "", errNoTerminal
	}
	// In raw mode, Ctrl-C ends the read and not the process, so the terminal's echo is always restored.
	state, err := term.MakeRaw(int(file.Fd()))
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
		Short:   "Sign a module, write the signature beside it, and print the signature's path",
		Example: "  wasmsample plugin sign mine.wasm --key owner.key",
		Args:    exactArgs("a .wasm file"),
		RunE: commandBody(func(cmd *cobra.Command, args []string) error {
			if source.IsBundled(args[0]) || source.IsOCI(args[0]) {
				return prefixError(args[0], errors.New("only a file can be signed; a file's path has a dot or a slash"))
			}
			found, err := fetch.Finder{}.Find(cmd.Context(), args[0])
			if err != nil {
				return prefixError(args[0], err)
			}
			secret, err := source.ReadFile(key, source.MaxSignatureBytes)
			if err != nil {
				return err
			}
			password := func() (string, error) { return askPassword(cmd, "password for the key") }
			signature, err := signing.Sign(found.Code, secret, password)
			if err != nil {
				return prefixError(key, err)
			}
			return saveAndPrintPath(cmd, args[0]+source.SignatureSuffix, signature)
		}),
	}
	cmd.Flags().Var(nameFlag{&key}, "key", "`FILE` of a secret key, from `plugin keygen` or minisign")
	markRequired(cmd, "key")
	return cmd
}

func pluginVerifyCommand() *cobra.Command {
	var sandbox sandboxFlags
	cmd := &cobra.Command{
		Use:     "verify PLUGIN",
		Short:   "Check that a trusted key signed a plugin",
		Example: "  wasmsample plugin verify oci://ghcr.io/owner/mine:1.0 --trusted-key owner.pub",
		Args:    exactArgs("a .wasm file or an oci:// reference"),
		RunE: commandBody(func(cmd *cobra.Command, args []string) error {
			found, err := sandbox.find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			id, err := signing.Keyring(sandbox.keys).Signer(found.Code, found.Signature)
			if err != nil {
				return prefixError(args[0], err)
			}
			cmd.Printf("%s: signed by key %s\n", args[0], id)
			return nil
		}),
	}
	sandbox.addFetchFlags(cmd)
	markRequired(cmd, "trusted-key")
	return cmd
}
