package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/hostmcp/hostmcp"
)

func (a *app) tokenCommand() *cobra.Command {
	return group("token", "Create, list and revoke the tokens that server.auth asks for", `
  hostmcp token create laptop
  hostmcp token list
  hostmcp token revoke laptop`,
		a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
}

func (a *app) tokenCreateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token and print it, once",
		Long: `Make a token and print it alone on stdout. Only its hash is kept.
NAME is the caller in rules, jobs and the audit log.`,
		Example:           "  HOSTMCP_TOKEN=$(hostmcp token create ci)",
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(_ *cobra.Command, args []string) error { return a.createToken(args[0]) },
	}
}

func (a *app) createToken(name string) error {
	dir, err := stateDir()
	if err != nil {
		return err
	}
	token, err := hostmcp.Tokens{StateDir: dir}.Create(name)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(a.stdout, token); err != nil {
		return errors.Join(fmt.Errorf("print the token: %w", err), hostmcp.Tokens{StateDir: dir}.Revoke(name))
	}
	a.notef("Created the token %q. Keep it now: it cannot be shown again.", name)
	return nil
}

func listTokens() ([]hostmcp.Token, error) {
	dir, err := stateDir()
	if err != nil {
		return nil, err
	}
	return hostmcp.Tokens{StateDir: dir}.List()
}

func (a *app) tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tokens' names",
		Example: "  hostmcp token list --json",
		Args:    takes(0, 0),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		tokens, err := listTokens()
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.printJSON(tokens)
		case len(tokens) == 0:
			a.printf("No tokens. Make one with `hostmcp token create NAME`.")
			return nil
		}
		var rows [][]string
		for _, token := range tokens {
			rows = append(rows, []string{token.Name, token.Created.Local().Format(time.DateTime)})
		}
		return a.printTable([]string{"NAME", "CREATED"}, rows)
	}
	return cmd
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "End a token at once, on running servers too",
		Example: "  hostmcp token revoke ci",
		Args:    takes(1, 1),
		ValidArgsFunction: completeFirst(func(*cobra.Command) (names []string) {
			tokens, _ := listTokens()
			for _, token := range tokens {
				names = append(names, token.Name)
			}
			return names
		}),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, err := stateDir()
			if err != nil {
				return err
			}
			if err := (hostmcp.Tokens{StateDir: dir}).Revoke(args[0]); err != nil {
				return err
			}
			a.printf("Revoked the token %q.", args[0])
			return nil
		},
	}
}
