package events

import "time"

// AccessStream holds who may do what. Passwords and tokens are in private files,
// which its events name.
const AccessStream = "ledger/access"

// UserSet creates or replaces a user.
type UserSet struct {
	Name   string
	Roles  []string
	Secret string // names the hash of the password; empty if there is none
}

// UserDeleted removes a user, and with that the user's tokens.
type UserDeleted struct{ Name string }

// RoleSet creates or replaces a role.
type RoleSet struct {
	Name        string
	Permissions []string
	Profiles    []string
}

// RoleDeleted removes a role.
type RoleDeleted struct{ Name string }

// TokenIssued lets whoever has a token act as a user.
type TokenIssued struct {
	ID      string // also names the hash of the token
	User    string
	Label   string
	Login   bool      // it was given for a password
	Expires time.Time // zero for never
}

// TokenRevoked ends a token.
type TokenRevoked struct{ ID string }

// Type implements Payload.
func (*UserSet) Type() Type { return TypeUserSet }

func (e *UserSet) fields(c *coder) {
	c.string(&e.Name)
	list(c, &e.Roles, c.string)
	c.string(&e.Secret)
}

// Type implements Payload.
func (*UserDeleted) Type() Type { return TypeUserDeleted }

func (e *UserDeleted) fields(c *coder) {
	c.string(&e.Name)
}

// Type implements Payload.
func (*RoleSet) Type() Type { return TypeRoleSet }

func (e *RoleSet) fields(c *coder) {
	c.string(&e.Name)
	list(c, &e.Permissions, c.string)
	list(c, &e.Profiles, c.string)
}

// Type implements Payload.
func (*RoleDeleted) Type() Type { return TypeRoleDeleted }

func (e *RoleDeleted) fields(c *coder) {
	c.string(&e.Name)
}

// Type implements Payload.
func (*TokenIssued) Type() Type { return TypeTokenIssued }

func (e *TokenIssued) fields(c *coder) {
	c.string(&e.ID)
	c.string(&e.User)
	c.string(&e.Label)
	c.bool(&e.Login)
	c.time(&e.Expires)
}

// Type implements Payload.
func (*TokenRevoked) Type() Type { return TypeTokenRevoked }

func (e *TokenRevoked) fields(c *coder) {
	c.string(&e.ID)
}
