package api

// SessionRequest signs a browser in, with a user's password or with a token.
type SessionRequest struct {
	User     string `json:"user,omitempty" maxLength:"64"`
	Password string `json:"password,omitempty" maxLength:"1024" writeOnly:"true"`
	Token    string `json:"token,omitempty" maxLength:"256" writeOnly:"true"`
}

// Session is the half of a browser's credential that its page keeps. The other half is a cookie.
type Session struct {
	Key string `json:"key" doc:"Goes with the cookie, in the header Holdfast-Session or, for GET, the parameter \"session\"."`
}

// HeaderSession carries a Session's key.
const HeaderSession = "Holdfast-Session"
