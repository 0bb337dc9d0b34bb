package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host"
	"github.com/holdfast/holdfast/host/access"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/host/client"
)

func (a *app) access() *cobra.Command {
	command := &cobra.Command{
		Use: "access", Short: "Say who may use the HTTPS API: users, roles and tokens", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name one of users, roles, tokens, login and whoami")
		},
	}
	command.AddCommand(
		family(a, "users", "List users; set or delete them", (*client.Client).Users, a.printUsers,
			a.usersSet(), a.deletion("delete", "NAME", "Remove a user, and the user's tokens", "is deleted", (*client.Client).DeleteUser)),
		family(a, "roles", "List roles; set or delete them", (*client.Client).Roles, a.printRoles,
			a.rolesSet(), a.deletion("delete", "NAME", "Remove a role that no user has", "is deleted", (*client.Client).DeleteRole)),
		family(a, "tokens", "List tokens; create or revoke them", (*client.Client).Tokens, a.printTokens,
			a.tokensCreate(), a.deletion("revoke", "ID", "End a token", "is revoked", revoke)),
		a.login(), a.whoami(),
	)
	return command
}

func (a *app) printUsers(users []api.User) error {
	return emitTable(a, users, []string{"USER", "ROLES", "PASSWORD", "CHANGED BY"}, func(u api.User) []string {
		password := "no"
		if u.HasPassword {
			password = "yes"
		}
		return []string{u.User, cmp.Or(strings.Join(u.Roles, ","), "-"), password, u.ChangedBy}
	})
}

func (a *app) usersSet() *cobra.Command {
	var (
		request             api.UserRequest
		passwordFile        string
		asks, dropsPassword bool
	)
	set := show(a, host.Manage, func(ctx context.Context, c *client.Client, args []string) (api.User, error) {
		return c.SetUser(ctx, args[0], request)
	}, one(a.printUsers))
	command := &cobra.Command{
		Use:     "set NAME",
		Aliases: []string{"add"},
		Short:   "Create or change a user",
		Long:    "Create or change a user. What is left out stays as it is. A user needs no password to be given tokens.",
		Example: "  holdfast access users set monitoring --role viewer",
		Args:    exactly("NAME"),
		RunE: func(command *cobra.Command, args []string) error {
			if a.parsed = true; dropsPassword {
				request.Password = new("")
			} else if asks || passwordFile != "" {
				password, err := readPassword(passwordFile, true)
				if err != nil || password == "" {
					return cmp.Or(err, usageError("the password is empty; --no-password takes one away"))
				}
				request.Password = &password
			}
			return set(command, args)
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&request.Roles, "role", nil, "give the user just these `ROLES`, separated by commas")
	flags.BoolVar(&asks, "password", false, "ask for a password")
	flags.StringVar(&passwordFile, "password-file", "", "read the password from `FILE`, or from stdin for -")
	flags.BoolVar(&dropsPassword, "no-password", false, "take the password away")
	command.MarkFlagsMutuallyExclusive("password", "password-file", "no-password")
	return command
}

func (a *app) printRoles(roles []api.Role) error {
	return emitTable(a, roles, []string{"ROLE", "PROFILES", "PERMISSIONS"}, func(r api.Role) []string {
		return []string{r.Role, strings.Join(r.Profiles, ","), strings.Join(r.Permissions, ",")}
	})
}

func (a *app) rolesSet() *cobra.Command {
	var grant api.Grant
	command := &cobra.Command{
		Use:     "set NAME --permission PERMISSIONS --profile PROFILES",
		Aliases: []string{"add"},
		Short:   "Create or replace a role",
		Example: "  holdfast access roles set finance-restore --permission view,read,restore --profile finance",
		Args:    exactly("NAME"),
		RunE: show(a, host.Manage, func(ctx context.Context, c *client.Client, args []string) (api.Role, error) {
			return c.SetRole(ctx, args[0], grant)
		}, one(a.printRoles)),
	}
	permissions := strings.Join(api.Convert[string](access.Permissions()), ", ")
	command.Flags().StringSliceVar(&grant.Permissions, "permission", nil, "allow these `PERMISSIONS`: "+permissions)
	command.Flags().StringSliceVar(&grant.Profiles, "profile", nil, "on these `PROFILES`, or on '*'")
	_ = errors.Join(command.MarkFlagRequired("permission"), command.MarkFlagRequired("profile")) // fails only for an unknown flag
	return command
}

func (a *app) printTokens(tokens []api.Token) error {
	return emitTable(a, tokens, []string{"ID", "USER", "CREATED", "BY", "EXPIRES", "LABEL"}, func(t api.Token) []string {
		return []string{t.ID, t.User, localTime(t.ChangedAt), t.ChangedBy, localTime(t.Expires), t.Label}
	})
}

// printToken prints the token alone, so that stdout can be its file.
func (a *app) printToken(token api.Token) error {
	return emit(a, token, func() string { return token.Token })
}

func (a *app) tokensCreate() *cobra.Command {
	var request api.TokenRequest
	command := &cobra.Command{
		Use:     "create USER",
		Short:   "Print a new token that acts as a user; it cannot be shown again",
		Example: "  (umask 077; holdfast access tokens create monitoring --expires 90d > monitoring.token)",
		Args:    exactly("USER"),
		RunE: show(a, host.Manage, func(ctx context.Context, c *client.Client, args []string) (api.Token, error) {
			request.User = args[0]
			return c.IssueToken(ctx, request)
		}, a.printToken),
	}
	command.Flags().StringVar(&request.Label, "label", "", "note what it is for, in `TEXT`")
	command.Flags().Func("expires", "let it last `DURATION`, such as 90d", func(text string) error {
		request.Lifetime = new(config.Duration)
		return request.Lifetime.UnmarshalText([]byte(text))
	})
	return command
}

// revoke also takes a whole token, as somebody who has found one would give it, and sends only its id.
func revoke(c *client.Client, ctx context.Context, id string) (api.Deleted, error) { //nolint:revive // the shape of a method expression
	if token, isWhole := access.ParseToken(id); isWhole {
		id = token.ID
	}
	return c.RevokeToken(ctx, id)
}

func (a *app) login() *cobra.Command {
	var (
		request      api.Login
		passwordFile string
	)
	login := show(a, host.Manage, func(ctx context.Context, c *client.Client, _ []string) (api.Token, error) {
		return c.Login(ctx, request)
	}, a.printToken)
	command := &cobra.Command{
		Use:   "login USER",
		Short: "Print a token that lasts 12 hours, in exchange for a password",
		Args:  exactly("USER"),
		RunE: func(command *cobra.Command, args []string) (err error) {
			a.parsed, a.anonymous, request.User = true, true, args[0]
			if request.Password, err = readPassword(passwordFile, false); err != nil {
				return err
			}
			return login(command, args)
		},
	}
	command.Flags().StringVar(&passwordFile, "password-file", "", "read the password from `FILE`, or from stdin for -")
	return command
}

func (a *app) whoami() *cobra.Command {
	return &cobra.Command{
		Use:   "whoami",
		Short: "Show who the host takes you for, and your roles",
		Args:  exactly(),
		RunE: show(a, host.ReadJournal, func(ctx context.Context, c *client.Client, _ []string) (api.Identity, error) {
			return c.Identity(ctx)
		}, func(identity api.Identity) error {
			if err := emit(a, identity, func() string { return fmt.Sprintln(identity.User) }); err != nil || a.json {
				return err
			}
			return a.printRoles(identity.Roles)
		}),
	}
}
