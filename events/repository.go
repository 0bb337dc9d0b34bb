package events

// RepositoryStream holds the settings that were made through the API.
const RepositoryStream = "ledger/repository"

// ProfileSet creates or replaces a profile.
type ProfileSet struct {
	Name       string
	Definition []byte // as JSON, with the keys of the configuration file
}

// ProfileDeleted removes a profile.
type ProfileDeleted struct{ Name string }

// DatasetSet creates or replaces a dataset.
type DatasetSet struct {
	Name       string
	Definition []byte // as JSON, with the keys of the configuration file
	Remote     bool   // its paths come from a remote caller
}

// DatasetDeleted removes a dataset's settings. Its snapshots stay.
type DatasetDeleted struct{ Name string }

// SettingsLoaded says that a daemon has reloaded its file, which may hold secrets
// and is not repeated here.
type SettingsLoaded struct{ File string }

// Type implements Payload.
func (*ProfileSet) Type() Type { return TypeProfileSet }

func (e *ProfileSet) fields(c *coder) {
	c.string(&e.Name)
	c.bytes(&e.Definition)
}

// Type implements Payload.
func (*ProfileDeleted) Type() Type { return TypeProfileDeleted }

func (e *ProfileDeleted) fields(c *coder) {
	c.string(&e.Name)
}

// Type implements Payload.
func (*DatasetSet) Type() Type { return TypeDatasetSet }

func (e *DatasetSet) fields(c *coder) {
	c.string(&e.Name)
	c.bytes(&e.Definition)
	c.bool(&e.Remote)
}

// Type implements Payload.
func (*DatasetDeleted) Type() Type { return TypeDatasetDeleted }

func (e *DatasetDeleted) fields(c *coder) {
	c.string(&e.Name)
}

// Type implements Payload.
func (*SettingsLoaded) Type() Type { return TypeSettingsLoaded }

func (e *SettingsLoaded) fields(c *coder) {
	c.string(&e.File)
}
