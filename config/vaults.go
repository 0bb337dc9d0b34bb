package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Vault is a second store that receives snapshots. It has one of Path, Host and URL.
type Vault struct {
	Name string `json:"name" required:"true" check:"name" doc:"What a dataset's vaults refer to."`
	Path string `json:"path,omitempty" check:"path" doc:"A directory."`
	Host string `json:"host,omitempty" check:"name" doc:"A vault host that this one has joined."`
	URL  string `json:"url,omitempty" doc:"A bucket, as s3://BUCKET/PREFIX."`

	Removable bool  `json:"removable,omitempty" doc:"With path: it is no fault for the disk to be away, and several may take turns."`
	MinFree   *Size `json:"min_free,omitempty" unset:"1% of the disk, at most 2GiB" doc:"With path: the space to leave on its disk."`

	Endpoint        string `json:"endpoint,omitempty" check:"url" unset:"that of the credentials file, or Amazon's" doc:"With url: the S3 server."`
	Region          string `json:"region,omitempty" check:"name" unset:"that of the credentials file, or the server is asked" doc:"With url: the bucket's region."`
	CredentialsFile string `json:"credentials_file,omitempty" check:"path" doc:"With url, which needs it: holds the S3 credentials."`
	CAFile          string `json:"ca_file,omitempty" check:"path" unset:"the system's" doc:"With url: certificates to trust."`

	KeyFile string `json:"key_file,omitempty" check:"path" doc:"Encrypts the vault; url needs it."`
	Encrypt *bool  `json:"encrypt,omitempty" unset:"-" doc:"As false, lets a bucket do without a key."`

	Mirror bool  `json:"mirror,omitempty" doc:"Keep what the store keeps."`
	Keep   *Keep `json:"keep,omitempty" unset:"all" doc:"Which snapshots it keeps, unless it is a mirror."`

	// BandwidthLimit is zero where there is no limit.
	BandwidthLimit Rate     `json:"bandwidth_limit,omitempty" unset:"no limit" doc:"The most that is sent to it."`
	MaxAge         Duration `json:"max_age,omitempty" unset:"1d; 7d if removable" doc:"How long it may be behind before that raises an alarm."`
}

// Receive is how a vault host keeps what other hosts send it.
type Receive struct {
	Path   string    `json:"path,omitempty" check:"path" unset:"received/ in the state directory" doc:"Has a directory for each sender."`
	MinAge *Duration `json:"min_age,omitempty" unset:"30d" doc:"How long a snapshot stays after it has arrived."`
	// Keep, if not nil, takes the place of what each sender has asked for.
	Keep *Keep `json:"keep,omitempty" unset:"what each has asked for" doc:"The retention of every sender."`
	// Quota bounds each sender's store, unless it is zero.
	Quota Size `json:"quota,omitempty" unset:"no limit" doc:"The most that each sender may store."`
}

const (
	day                    = 24 * time.Hour
	defaultMaxAge          = day
	defaultRemovableMaxAge = 7 * day
	defaultMinAge          = 30 * day
)

// Vault returns the vault of that name, if there is one.
func (c *Config) Vault(name string) (Vault, bool) {
	return find(c.Vaults, func(v Vault) bool { return v.Name == name })
}

// Place says where the vault is, as --store would name it.
func (v Vault) Place() string {
	if v.Host != "" {
		return "host://" + v.Host
	}
	return cmp.Or(v.Path, v.URL)
}

// Patience returns MaxAge, or its default.
func (v Vault) Patience() time.Duration {
	if v.Removable {
		return cmp.Or(time.Duration(v.MaxAge), defaultRemovableMaxAge)
	}
	return cmp.Or(time.Duration(v.MaxAge), defaultMaxAge)
}

// ReceivePath returns the directory of the stores that other hosts send to.
func (c *Config) ReceivePath() string {
	return cmp.Or(c.Receive.Path, filepath.Join(c.State, "received"))
}

// Grace returns MinAge, or its default.
func (r Receive) Grace() time.Duration {
	return time.Duration(*cmp.Or(r.MinAge, new(Duration(defaultMinAge))))
}

// CheckVaults says what is wrong with the vaults that some settings name, if anything.
func (c *Config) CheckVaults(settings Settings) error {
	var known []string
	for _, vault := range c.Vaults {
		known = append(known, vault.Name)
	}
	for i, name := range settings.Vaults {
		switch {
		case len(known) == 0:
			return fmt.Errorf("%q is not defined; add it to the file's list of vaults", name)
		case !slices.Contains(known, name):
			return checkOneOf(name, known...)
		case slices.Index(settings.Vaults, name) < i:
			return fmt.Errorf("%q is given twice; keep one", name)
		}
	}
	return nil
}

func checkVaults(config *Config, r *report) {
	for n, vault := range config.Vaults {
		section := fmt.Sprintf("vaults[%d]", n)
		fail := r.within(section)
		vault.check(func(field string) bool { return r.lines[section+"."+field] > 0 }, fail)
		for _, earlier := range config.Vaults[:n] {
			if vault.Name != "" && vault.Name == earlier.Name {
				fail("name", fmt.Errorf("%q is taken; choose another", vault.Name))
			} else if vault.Endpoint == earlier.Endpoint && nested(vault.Place(), earlier.Place()) {
				fail("", fmt.Errorf("shares its place with vault %q; give each its own, or let several disks take turns under one name", earlier.Name))
			}
		}
		if nested(vault.KeyFile, vault.Path) {
			fail("key_file", errors.New("is inside the vault, where it protects nothing; keep it elsewhere"))
		}
		// With --store, a vault is opened alone.
		if config.Flags.Store == "" && nested(vault.Place(), config.Store) {
			fail("", errors.New("shares its place with the store"))
		}
	}
	config.EachSettings(func(section string, settings Settings) {
		if err := config.CheckVaults(settings); err != nil {
			r.at(section+".vaults", err)
		}
	})
}

// nested says whether two places are the same, or one lies inside the other.
func nested(a, b string) bool {
	dirA, dirB := strings.TrimSuffix(a, "/")+"/", strings.TrimSuffix(b, "/")+"/"
	return a != "" && b != "" && (strings.HasPrefix(dirA, dirB) || strings.HasPrefix(dirB, dirA))
}

// check goes by the keys that are given, since a value that was refused has been left empty.
func (v Vault) check(given func(field string) bool, fail func(field string, err error)) {
	places := slices.DeleteFunc([]string{"path", "host", "url"}, func(field string) bool { return !given(field) })
	if len(places) != 1 {
		fail("", errors.New("needs one of path, host and url"))
		return
	}
	for _, only := range [][2]string{
		{"removable", "path"}, {"min_free", "path"}, {"endpoint", "url"}, {"region", "url"}, {"credentials_file", "url"}, {"ca_file", "url"},
	} {
		if given(only[0]) && places[0] != only[1] {
			fail(only[0], fmt.Errorf("is only for a vault with a %s", only[1]))
		}
	}
	if bucket, err := url.Parse(v.URL); v.URL != "" && (err != nil || bucket.Scheme != "s3" || bucket.Host == "") {
		fail("url", errors.New("is not s3://BUCKET or s3://BUCKET/PREFIX; a server other than Amazon's goes in endpoint"))
	} else if v.URL != "" && (bucket.User != nil || bucket.RawQuery != "" || bucket.Fragment != "") {
		fail("url", errors.New("has credentials or a query in it; use credentials_file, endpoint and region"))
	}
	if server, err := url.Parse(v.Endpoint); err == nil && (server.User != nil || server.RawQuery != "" || strings.Trim(server.Path, "/") != "") {
		fail("endpoint", errors.New("has more in it than a server's address; use credentials_file, and name the bucket in url"))
	}
	switch encrypt := *cmp.Or(v.Encrypt, new(given("key_file") || given("url"))); {
	case encrypt && !given("key_file"):
		fail("", errors.New(`needs a key_file, which "holdfast vault init" then makes; to store files readably, say encrypt: false`))
	case !encrypt && given("key_file"):
		fail("encrypt", errors.New("is false, but there is a key_file; remove one"))
	}
	switch {
	case v.Mirror && given("keep"):
		fail("mirror", errors.New("cannot be used with keep; remove one"))
	case v.Mirror && given("host"):
		fail("mirror", errors.New("cannot be used with host, since a sender deletes nothing there; use keep"))
	}
}
