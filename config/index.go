package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"time"
)

// An Index is a place in Elasticsearch or OpenSearch that datasets are kept searchable in.
type Index struct {
	Name             string `json:"name" required:"true" check:"name" doc:"What a dataset's index refers to."`
	URL              string `json:"url" required:"true" check:"url" doc:"The server, without credentials."`
	IndexName        string `json:"index_name,omitempty" check:"index" doc:"The index on the server; created if it is missing."`
	HistoryIndexName string `json:"history_index_name,omitempty" check:"index" doc:"A second index, which keeps each change."`

	CAFile       string `json:"ca_file,omitempty" check:"path" unset:"the system's" doc:"Certificates to trust, in PEM."`
	APIKeyFile   string `json:"api_key_file,omitempty" check:"path" doc:"Holds the key, encoded or as ID:KEY."`
	Username     string `json:"username,omitempty" doc:"With password_file, in place of a key."`
	PasswordFile string `json:"password_file,omitempty" check:"path" doc:"Holds that user's password."`

	Workers    int      `json:"workers,omitempty" minimum:"1" maximum:"64" doc:"Requests at once, for each transfer."`
	BatchSize  Size     `json:"batch_size,omitempty" doc:"Of one request, from 1KiB to 64MiB."`
	QueueDepth int      `json:"queue_depth,omitempty" minimum:"1" maximum:"64" doc:"Batches that wait for a worker."`
	Shards     int      `json:"shards,omitempty" doc:"Of an index that Holdfast creates."`
	Retries    *int     `json:"retries,omitempty" minimum:"0" maximum:"20" doc:"Further tries of a batch or changelist before the transfer waits."`
	CheckEvery Duration `json:"check_every,omitempty" doc:"How often a daemon looks whether the index is as it left it."`
}

// NoIndex is the index of a dataset that has none, whatever it would inherit.
const NoIndex = "none"

const (
	batchSizeMin = 1 << 10
	batchSizeMax = 64 << 20
)

// Index returns the index of that name, if there is one.
func (c *Config) Index(name string) (Index, bool) {
	return find(c.Indexes, func(i Index) bool { return i.Name == name })
}

// CheckIndex says what is wrong with the index that some settings name, if anything.
func (c *Config) CheckIndex(settings Settings) error {
	known := []string{NoIndex}
	for _, index := range c.Indexes {
		known = append(known, index.Name)
	}
	return checkOneOf(*cmp.Or(settings.Index, new(NoIndex)), known...)
}

func (i *Index) fillIn() {
	i.IndexName, i.Workers, i.BatchSize = cmp.Or(i.IndexName, "holdfast"), cmp.Or(i.Workers, 2), cmp.Or(i.BatchSize, 2<<20)
	i.QueueDepth, i.Shards, i.Retries = cmp.Or(i.QueueDepth, 2), cmp.Or(i.Shards, 1), cmp.Or(i.Retries, new(3))
	i.CheckEvery = cmp.Or(i.CheckEvery, Duration(time.Minute))
}

// This is narrower than what the server takes, so that a name means one index wherever it stands in a URL.
var indexNameForm = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,199}$`)

func checkIndexName(name string) error {
	if !indexNameForm.MatchString(name) {
		return fmt.Errorf("%q is not the name of an index; use lower-case letters and digits, and then also _ . and -", name)
	}
	return nil
}

// checkIndexes fills in the defaults too.
func checkIndexes(config *Config, r *report) {
	taken := map[string]bool{NoIndex: true}
	for n := range config.Indexes {
		index := &config.Indexes[n]
		index.fillIn()
		fail := r.within(fmt.Sprintf("indexes[%d]", n))
		if taken[index.Name] {
			fail("name", fmt.Errorf("%q is taken; choose another", index.Name))
		}
		taken[index.Name] = index.Name != ""
		if address, err := url.Parse(index.URL); err == nil && (address.User != nil || address.RawQuery != "") {
			fail("url", errors.New("has credentials or a query in it; use username with password_file, or api_key_file"))
		}
		if (index.Username == "") != (index.PasswordFile == "") || index.Username != "" && index.APIKeyFile != "" {
			fail("", errors.New("takes either api_key_file, or username and password_file"))
		}
		if index.BatchSize < batchSizeMin || index.BatchSize > batchSizeMax {
			fail("batch_size", errors.New("is not from 1KiB to 64MiB"))
		}
		if index.CheckEvery < Duration(intervalMin) {
			fail("check_every", fmt.Errorf("is too often; the shortest interval is %v", intervalMin))
		}
		if index.HistoryIndexName == index.IndexName {
			fail("history_index_name", errors.New("must differ from index_name"))
		}
	}
	config.EachSettings(func(section string, settings Settings) {
		if err := config.CheckIndex(settings); err != nil {
			r.at(section+".index", err)
		}
	})
}
