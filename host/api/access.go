package api

import (
	"time"

	"github.com/holdfast/holdfast/config"
)

// User is somebody who may use the HTTPS API.
type User struct {
	User        string   `json:"user"`
	Roles       []string `json:"roles"`
	HasPassword bool     `json:"has_password"`
	Changed
	Revision uint64 `json:"revision,omitempty" doc:"Send this back with a change, to have that refused if another has come between."`
}

// UserRequest creates or changes a user. What it leaves out stays as it is.
type UserRequest struct {
	Roles    []string `json:"roles,omitzero" maxItems:"100"`
	Password *string  `json:"password,omitempty" doc:"Empty for a user who has only tokens." writeOnly:"true"`
}

// Grant is permissions on profiles.
type Grant struct {
	Permissions []string `json:"permissions" minItems:"1" maxItems:"100"`
	Profiles    []string `json:"profiles" minItems:"1" maxItems:"1000" doc:"\"*\" is every profile, and what is in none."`
}

// Role is a grant with a name.
type Role struct {
	Role string `json:"role"`
	Grant
	BuiltIn bool `json:"built_in,omitempty"`
	Changed
	Revision uint64 `json:"revision,omitempty" doc:"Send this back with a change, to have that refused if another has come between."`
}

// TokenRequest asks for a token that acts as a user.
type TokenRequest struct {
	User     string           `json:"user"`
	Label    string           `json:"label,omitempty" maxLength:"200"`
	Lifetime *config.Duration `json:"lifetime,omitempty" doc:"Such as 90d. Without one, it lasts until it is revoked."`
}

// Token describes a token.
type Token struct {
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Label   string    `json:"label,omitempty"`
	Login   bool      `json:"login,omitempty" doc:"It was given for a password."`
	Expires time.Time `json:"expires,omitzero"`
	Changed
	Token string `json:"token,omitempty" doc:"Shown once, when it is made."`
}

// Login asks for a token in exchange for a password.
type Login struct {
	User     string `json:"user" maxLength:"64"`
	Password string `json:"password" maxLength:"1024" writeOnly:"true"`
}

// Identity is who the caller is.
type Identity struct {
	User  string `json:"user"`
	Local bool   `json:"local"`
	Roles []Role `json:"roles"`
	Token string `json:"token,omitempty" doc:"The id of the token in use."`
}

// Deleted names what a request has removed.
type Deleted struct {
	Deleted string `json:"deleted"`
}
