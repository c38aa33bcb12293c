package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wasmsample/wasmsample/internal/server/store"
)

// commandLine is the actor in the audit trail.
const commandLine = "command line"

type databaseFlag struct{ value string }

func (f *databaseFlag) add(flags *pflag.FlagSet) {
	flags.Var(nameFlag{&f.value}, "database", "`FILE` for SQLite, or a postgres:// URL (default: $WASMSAMPLE_DATABASE, or wasmsample/server.db in the user's configuration folder)")
}

func (f *databaseFlag) locate(mayCreate bool) (string, error) {
	database := cmp.Or(f.value, os.Getenv("WASMSAMPLE_DATABASE"))
	if database == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return "", fmt.Errorf("%w; give --database", err)
		}
		database = filepath.Join(dir, "wasmsample", "server.db")
	}
	if _, err := os.Stat(database); !mayCreate && errors.Is(err, fs.ErrNotExist) && !strings.Contains(database, "://") {
		return "", fmt.Errorf("%s: there is no such database; `tenant create` and `serve` make one", database)
	}
	return database, nil
}

func (f *databaseFlag) openToServe(ctx context.Context) (*store.Store, error) {
	database, err := f.locate(true)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, database, store.Options{SecretKey: os.Getenv(store.KeyVariable)})
}

// openToManage needs no secret key, so that an API key can be revoked from anywhere.
func (f *databaseFlag) openToManage(cmd *cobra.Command, mayCreate bool) (*store.Store, error) {
	database, err := f.locate(mayCreate)
	if err != nil {
		return nil, err
	}
	s, err := store.Open(cmd.Context(), database, store.Options{NoSecrets: true})
	if err == nil && s.WasUpgraded {
		cmd.PrintErrln("note: the database is now of this release, and an earlier one can no longer open it; the next `wasmsample serve` encrypts its secrets")
	}
	return s, err
}

func backupCommand() *cobra.Command {
	var flag databaseFlag
	var replace bool
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a server's SQLite database, even while it serves",
		Long: "Copy a server's SQLite database, even while it serves, to a file that only you can read. Secret parameters\n" +
			"stay encrypted, and it says where their key is. To restore, put both back where they were.",
		Args: exactly("the file to write"),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			database, err := flag.locate(false)
			if err != nil {
				return err
			}
			if _, err := os.Lstat(args[0]); err == nil && !replace {
				return fmt.Errorf("%s: it is there already; give --replace, or another name", args[0])
			}
			backup, err := store.BackUp(cmd.Context(), database, args[0], os.Getenv(store.KeyVariable))
			if err == nil {
				cmd.PrintErrf("wrote %s\n%s\n", args[0], adviseOnKey(backup, database))
			}
			return err
		}),
	}
	flag.add(cmd.Flags())
	cmd.Flags().BoolVar(&replace, "replace", false, "replace the file if it is there, once the new copy is whole")
	return cmd
}

func adviseOnKey(backup store.Backup, database string) string {
	switch {
	case backup.HasClearSecrets:
		return "It has secret parameters in clear, as an earlier release left them. The next `wasmsample serve` encrypts them; back up again then."
	case !backup.NeedsKey:
		return "The database has no secret key until it is next served."
	case backup.KeySource == "":
		return fmt.Sprintf("warning: restoring it also takes the server's secret key, and neither %s nor $%s has that here. Find it, and keep a copy.",
			store.KeyFile(database), store.KeyVariable)
	}
	return "Restoring it also takes the secret key in " + backup.KeySource + ". Keep a copy of that apart from the backup."
}

func resetSecretKeyCommand() *cobra.Command {
	var flag databaseFlag
	cmd := &cobra.Command{
		Use:   "reset-secret-key",
		Short: "Let a server start again after its secret key is lost",
		Long: "Let a server start again after its secret key is lost. The next start takes the key that it finds, or for SQLite\n" +
			"makes one. It prints the revisions that have secret parameters, which must be stored again. It deletes none,\n" +
			"so if the old key turns up, run it again and start with that.",
		Args: cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			s, err := flag.openToManage(cmd, false)
			if err != nil {
				return err
			}
			defer s.Close()
			sealed, err := s.ResetSecretKey(cmd.Context(), commandLine)
			if err != nil {
				return err
			}
			cmd.PrintErrln("The next start takes a new key. Revisions that need the old one:", len(sealed))
			for _, revision := range sealed {
				cmd.Println(revision)
			}
			return nil
		}),
	}
	flag.add(cmd.Flags())
	return cmd
}
