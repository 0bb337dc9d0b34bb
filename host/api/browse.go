package api

// Item is an entry, with what a person who browses wants to know beside.
type Item struct {
	Entry
	Files       uint64 `json:"files,omitempty" doc:"Below a directory."`
	Directories uint64 `json:"directories,omitempty"`
	Absent      bool   `json:"absent,omitempty" doc:"The snapshot lists it, but does not have its contents."`
}

// Listing is a page of a directory. Anything else lists only itself.
type Listing struct {
	Page[Item]
	Snapshot Snapshot `json:"snapshot"`
	Earlier  string   `json:"earlier,omitempty" doc:"The dataset's snapshot before this one."`
	Later    string   `json:"later,omitempty"`
	Entry    Item     `json:"entry" doc:"What is at the path."`
	Owner    string   `json:"owner" doc:"Its owner's name on the host, or else the uid."`
	Group    string   `json:"group"`
	Damage   string   `json:"damage,omitempty" doc:"What the page lacks because it cannot be read."`
}

// ChangedItem is a change, with the entry as each snapshot has it.
type ChangedItem struct {
	Change
	Before *Item `json:"before,omitempty"`
	After  *Item `json:"after,omitempty"`
}

// Comparison is a page of a changelist, in which a directory that was added or removed stands for all in it. A page may
// be short, or even empty, and still have a next.
type Comparison struct {
	Page[ChangedItem]
	Before         Snapshot `json:"before"`
	After          Snapshot `json:"after"`
	RenamesUnknown bool     `json:"renames_unknown,omitempty" doc:"Too much has changed to look for renames, so each shows as a removal and an addition."`
}

// Results is a page of a search. It may be short, or even empty, and still have a next.
type Results[T any] struct {
	Page[T]
	Damage string `json:"damage,omitempty" doc:"What the page lacks because it cannot be read."`
}

// Tile is an entry in a map of the space that a directory takes.
type Tile struct {
	Name       string `json:"name"`
	NameBase64 []byte `json:"name_base64,omitempty"`
	Type       string `json:"type"`
	Totals
	Tiles []Tile  `json:"tiles,omitempty" doc:"The largest entries of a directory, the largest first."`
	Rest  *Totals `json:"rest,omitempty" doc:"The others, of which none is larger than a tile."`
}

// Treemap is the largest entries of a directory, and theirs.
type Treemap struct {
	Snapshot string `json:"snapshot"`
	Path
	Top    Tile   `json:"top"`
	Damage string `json:"damage,omitempty" doc:"What counts in a rest because it cannot be read."`
}
