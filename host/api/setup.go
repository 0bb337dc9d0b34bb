package api

// Setup is what "holdfast init" has found or made.
type Setup struct {
	Config            Bytes  `json:"config"`
	ConfigWritten     bool   `json:"config_written"`
	Store             Bytes  `json:"store"`
	Administrator     string `json:"administrator,omitempty"`
	AdministratorMade bool   `json:"administrator_made"`
	// Password is there only if it was made up just now.
	Password string   `json:"password,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	Next     []string `json:"next,omitempty"`
}
