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

// commandLineActor is the actor that the audit trail records for a change that a command makes.
const commandLineActor = "command line"

type databaseFlag struct{ value string }

func (f *databaseFlag) add(flags *pflag.FlagSet) {
	flags.Var(nameFlag{&f.value}, "database", "SQLite `FILE`, or a postgres:// URL "+
		"(default: $WASMSAMPLE_DATABASE, or wasmsample/server.db in the user's configuration folder)")
}

// locate returns the database's path or URL. Unless mayCreate is set, a SQLite file must already exist.
func (f *databaseFlag) locate(mayCreate bool) (string, error) {
	database := cmp.Or(f.value, os.Getenv("WASMSAMPLE_DATABASE"))
	if database == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return "", fmt.Errorf("%w; give --database", err)
		}
		database = filepath.Join(dir, "wasmsample", "server.db")
	}
	if mayCreate || strings.Contains(database, "://") {
		return database, nil
	}
	if _, err := os.Stat(database); errors.Is(err, fs.ErrNotExist) {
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

// openToManage opens the database without the secret key, so that an API key can be revoked from any machine.
func (f *databaseFlag) openToManage(cmd *cobra.Command, mayCreate bool) (*store.Store, error) {
	database, err := f.locate(mayCreate)
	if err != nil {
		return nil, err
	}
	s, err := store.Open(cmd.Context(), database, store.Options{NoSecrets: true})
	if err != nil {
		return nil, err
	}
	if s.WasUpgraded {
		cmd.PrintErrln("note: the database was upgraded, so an earlier release can no longer open it; " +
			"the next `wasmsample serve` encrypts its secrets")
	}
	return s, nil
}

type backupFlags struct {
	database databaseFlag
	replace  bool
}

func backupCommand() *cobra.Command {
	var f backupFlags
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a server's SQLite database, even while the server is running",
		Long: `Copy a server's SQLite database, even while the server is running, to a file that only you can read.
Secret parameters stay encrypted, and the command says where their key is. To restore a server, put the
copy and the key back in their original places.`,
		Args: exactArgs("the file to write"),
		RunE: commandBody(func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) }),
	}
	f.database.add(cmd.Flags())
	cmd.Flags().BoolVar(&f.replace, "replace", false, "replace the file if it exists, once the new copy is complete")
	return cmd
}

func (f *backupFlags) run(cmd *cobra.Command, destination string) error {
	database, err := f.database.locate(false)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(destination); err == nil && !f.replace {
		return fmt.Errorf("%s already exists; give --replace, or another name", destination)
	}
	backup, err := store.BackUp(cmd.Context(), database, destination, os.Getenv(store.KeyVariable))
	if err != nil {
		return err
	}
	cmd.PrintErrf("wrote %s\n%s\n", destination, adviseOnKey(backup, database))
	return nil
}

func adviseOnKey(backup store.Backup, database string) string {
	switch {
	case backup.HasClearSecrets:
		return "The copy has unencrypted secret parameters, which an earlier release stored. " +
			"The next `wasmsample serve` encrypts them; back up again after that."
	case !backup.NeedsKey:
		return "The database has no secret key until it is next served."
	case backup.KeySource == "":
		return fmt.Sprintf("warning: restoring the copy also needs the server's secret key, "+
			"and neither %s nor $%s holds that key here. Find the key, and keep a copy of it.",
			store.KeyFile(database), store.KeyVariable)
	}
	return fmt.Sprintf("Restoring the copy also needs the secret key in %s. Keep that key apart from the backup.",
		backup.KeySource)
}

func resetSecretKeyCommand() *cobra.Command {
	var database databaseFlag
	cmd := &cobra.Command{
		Use:   "reset-secret-key",
		Short: "Let a server start again after its secret key is lost",
		Long: `Let a server start again after its secret key is lost. The next start uses whichever key it finds, or
for SQLite creates one. The command prints the revisions that have secret parameters, which must be
stored again. It deletes no revision, so if the old key is found, run the command again and start the
server with that key.`,
		Args: cobra.NoArgs,
		RunE: commandBody(func(cmd *cobra.Command, _ []string) error {
			s, err := database.openToManage(cmd, false)
			if err != nil {
				return err
			}
			defer s.Close()
			sealed, err := s.ResetSecretKey(cmd.Context(), commandLineActor)
			if err != nil {
				return err
			}
			cmd.PrintErrln("The next start accepts a new key. Revisions that need the old key:", len(sealed))
			for _, revision := range sealed {
				cmd.Println(revision)
			}
			return nil
		}),
	}
	database.add(cmd.Flags())
	return cmd
}
