package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/wasmsample/wasmsample/internal/server/store"
	"github.com/wasmsample/wasmsample/internal/suggest"
)

// quotaFlag holds changes by their names in JSON.
type quotaFlag map[string]float64

func (*quotaFlag) Type() string   { return "NAME=VALUE" }
func (*quotaFlag) String() string { return "" }

func (f *quotaFlag) Set(text string) error {
	name, written, _ := strings.Cut(text, "=")
	if !slices.Contains(store.QuotaNames(), name) {
		return errors.New(suggest.Unknown("quota", name, store.QuotaNames()))
	}
	value, err := strconv.ParseFloat(written, 64)
	if size, notASize := humanize.ParseBytes(written); err != nil && notASize == nil && strings.HasSuffix(name, "_bytes") && !strings.Contains(written, ",") {
		value, err = float64(size), nil
	}
	if *f == nil {
		*f = quotaFlag{}
	}
	(*f)[name] = value
	if err != nil || f.apply(new(store.Quotas)) != nil {
		return errors.New("its value must be a whole number, a size such as 64MiB, or for cpu_share a fraction")
	}
	return nil
}

func (f quotaFlag) apply(quotas *store.Quotas) error {
	text, err := json.Marshal(f)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, quotas)
}

// tenantWork is the body of a command, with the tenant that its first argument names, if it needs one.
type tenantWork func(cmd *cobra.Command, s *store.Store, c store.Change, args []string) (shown any, err error)

func tenantCommand() *cobra.Command {
	var database databaseFlag
	var quotas quotaFlag
	var scopes []string
	command := func(use, short string, arguments cobra.PositionalArgs, run tenantWork) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: arguments, RunE: work(func(cmd *cobra.Command, args []string) error {
			s, err := database.openToManage(cmd, cmd.Name() == "create" || cmd.Name() == "admin-key")
			if err != nil {
				return err
			}
			defer s.Close()
			c := store.Change{Actor: commandLine}
			if len(args) > 0 && cmd.Name() != "create" && cmd.Name() != "revoke" {
				c.Tenant, err = s.Tenant(cmd.Context(), args[0])
				if err != nil {
					return err
				}
			}
			shown, err := run(cmd, s, c, args)
			if err != nil || shown == nil {
				return err
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(shown)
		})}
	}
	named := exactly("a tenant's name")
	create := command("create NAME", "Make a tenant, and print its first key", named, func(cmd *cobra.Command, s *store.Store, c store.Change, args []string) (any, error) {
		given := store.DefaultQuotas
		if err := quotas.apply(&given); err != nil {
			return nil, err
		}
		_, key, err := s.CreateTenant(cmd.Context(), c.Actor, args[0], given)
		return nil, printKey(cmd, s, key, err)
	})
	update := command("update NAME", "Change a tenant's quotas", named, func(cmd *cobra.Command, s *store.Store, c store.Change, _ []string) (any, error) {
		return s.UpdateQuotas(cmd.Context(), c, quotas.apply)
	})
	for _, cmd := range []*cobra.Command{create, update} {
		cmd.Flags().Var(&quotas, "quota", "one of "+strings.Join(store.QuotaNames(), ", ")+"; may be repeated")
	}
	newKey := func(cmd *cobra.Command, s *store.Store, c store.Change, _ []string) (any, error) {
		key, err := s.CreateKey(cmd.Context(), c, scopes)
		return nil, printKey(cmd, s, key, err)
	}
	key, adminKey := command("key NAME", "Print a new key for a tenant", named, newKey), command("admin-key", "Print a new key for the operator", cobra.NoArgs, newKey)
	key.Flags().StringSliceVar(&scopes, "scope", nil, "`SCOPE` inference or manage (default: both)")
	adminKey.Flags().StringSliceVar(&scopes, "scope", nil, "`SCOPE` admin or metrics (default: both)")

	var month string
	usage := command("usage", "Print each tenant's tokens by day, deleted tenants included", cobra.NoArgs, func(cmd *cobra.Command, s *store.Store, _ store.Change, _ []string) (any, error) {
		return s.MonthlyTokens(cmd.Context(), month)
	})
	usage.Flags().Var(nameFlag{&month}, "month", "`MONTH` to print, as in 2026-01 (default: this one, in UTC)")

	cmd := group("tenant", "Manage a server's tenants and keys, in its database", create, update, key, adminKey, usage,
		command("adopt NAME", "Give a tenant the plugins and chains that were stored before there were keys", named, func(cmd *cobra.Command, s *store.Store, c store.Change, _ []string) (any, error) {
			return s.Adopt(cmd.Context(), c)
		}),
		command("list", "Print the tenants, and the ids of the operator's keys", cobra.NoArgs, listTenants),
		command("show NAME", "Print a tenant's quotas, usage and keys' ids", named, func(cmd *cobra.Command, s *store.Store, c store.Change, _ []string) (any, error) {
			return s.Report(cmd.Context(), c.Tenant)
		}),
		command("delete NAME", "Delete a tenant, with its keys, plugins and chains; its usage is kept", named, func(cmd *cobra.Command, s *store.Store, c store.Change, _ []string) (any, error) {
			return nil, s.DeleteTenant(cmd.Context(), c)
		}),
		command("revoke KEY_ID", "Revoke a key", exactly("a key's id, as `tenant show` prints it"), revokeKey),
		command("audit [NAME]", "Print the last hundred changes", cobra.MaximumNArgs(1), func(cmd *cobra.Command, s *store.Store, c store.Change, _ []string) (any, error) {
			return s.Audit(cmd.Context(), c.Tenant.ID, time.Time{})
		}))
	database.add(cmd.PersistentFlags())
	return cmd
}

func printKey(cmd *cobra.Command, s *store.Store, key store.Key, err error) error {
	if err != nil {
		return err
	}
	cmd.PrintErrf("%s has the scopes %s, and is shown only this once:\n", key.ID, strings.Join(key.Scopes, " and "))
	cmd.Println(key.Secret)
	note, err := adoptionNote(cmd.Context(), s)
	if note != "" {
		cmd.PrintErrln("note:", note)
	}
	return err
}

// adoptionNote is empty unless the database has things that no key reaches.
func adoptionNote(ctx context.Context, s *store.Store) (string, error) {
	left, err := s.LocalBelongings(ctx)
	if err != nil || left.IsEmpty() {
		return "", err
	}
	return fmt.Sprintf("no key reaches what was stored before there were keys (plugins: %d, chains: %d); `wasmsample tenant adopt NAME` gives it to a tenant",
		len(left.Plugins), len(left.Chains)), nil
}

func listTenants(cmd *cobra.Command, s *store.Store, _ store.Change, _ []string) (any, error) {
	tenants, tenantsErr := s.Tenants(cmd.Context())
	keys, err := s.Keys(cmd.Context(), "")
	return map[string]any{"tenants": tenants, "operator_keys": keys}, cmp.Or(tenantsErr, err)
}

func revokeKey(cmd *cobra.Command, s *store.Store, c store.Change, args []string) (_ any, err error) {
	c.Tenant, err = s.OwnerOfKey(cmd.Context(), args[0])
	if err != nil {
		return nil, err
	}
	return nil, s.RevokeKey(cmd.Context(), c, args[0])
}
