package rebuild

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/holdfast/holdfast/config"
	"github.com/holdfast/holdfast/host/api"
	"github.com/holdfast/holdfast/storage/durable"
)

// compose fits the lost host's file to this machine, and returns its text.
func (r *rebuilder) compose() ([]byte, error) {
	file := &r.carried.File
	here, err := config.LoadText(r.ownFlags(), r.file, r.present)
	if err != nil {
		return nil, err
	}
	// A vault host knows this machine by the state that has joined it.
	if r.Flags.State != "" || os.Getenv("HOLDFAST_STATE") != "" || file.State != "" && (r.exists || r.at.Host != "") {
		file.State = here.State
	}
	r.repointVault()
	if err := r.placeStore(here); err != nil {
		return nil, err
	}
	if file.Host.CertFile != "" && (isMissing(file.Host.CertFile) || isMissing(file.Host.KeyFile)) {
		r.supply("host.cert_file: %s, and its key %s; until then the daemon signs its own", file.Host.CertFile, file.Host.KeyFile)
		file.Host.CertFile, file.Host.KeyFile = "", ""
	}
	for _, withheld := range r.carried.Withheld {
		r.supply("%s", withheld)
	}
	for _, named := range r.carried.Files() {
		if isMissing(named[1]) {
			r.supply("%s: %s", named[0], named[1])
		}
	}
	for _, program := range r.carried.Programs() {
		if lacksProgram([]string{program}) {
			r.supply("the program %s", program)
		}
	}
	for _, each := range file.Vaults {
		if each.Host != "" && each.Host != r.at.Host {
			r.supply("vaults[%s]: a token from \"holdfast invite vault --replace %s\" on %s, for \"holdfast join\"", each.Name, file.Host.Name, each.Host)
		}
	}
	comments := []string{fmt.Sprintf("The settings of %s, recovered from %s.", file.Host.Name, r.from)}
	for _, item := range r.report.Supply {
		comments = append(comments, "Supply again: "+item)
	}
	return file.Render(comments)
}

func (r *rebuilder) supply(format string, arguments ...any) {
	r.report.Supply = append(r.report.Supply, api.Printable(fmt.Sprintf(format, arguments...)))
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// sourceAsVault returns the place of the lost host's store, and what has opened it, as the keys of a vault.
func (r *rebuilder) sourceAsVault() config.Vault {
	at := r.at
	found := config.Vault{Host: at.Host, KeyFile: at.KeyFile}
	if at.IsDirectory() {
		found.Path = at.Path
	}
	if bucket, err := url.Parse(at.Path); at.IsS3() && err == nil {
		query := bucket.Query()
		bucket.RawQuery = ""
		found.URL, found.CredentialsFile, found.CAFile = bucket.String(), at.CredentialsFile, at.CAFile
		found.Endpoint, found.Region = cmp.Or(query.Get("endpoint"), at.Endpoint), cmp.Or(query.Get("region"), at.Region)
		if at.KeyFile == "" {
			found.Encrypt = new(false)
		}
	}
	return found
}

// repointVault has the vault that is being read be where it has been found, since that is known to work on this machine.
func (r *rebuilder) repointVault() {
	vaults := r.carried.File.Vaults
	i := slices.IndexFunc(vaults, func(each config.Vault) bool { return each.Name == r.carried.Vault })
	if i < 0 {
		return
	}
	was, now := vaults[i], r.sourceAsVault()
	now.Name, now.Keep, now.Mirror, now.BandwidthLimit, now.MaxAge = was.Name, was.Keep, was.Mirror && now.Host == "", was.BandwidthLimit, was.MaxAge
	if now.Path != "" {
		now.Removable, now.MinFree = was.Removable, was.MinFree
	}
	if now.Place() != was.Place() {
		r.note("vault %s is now at %s, and no longer at %s", now.Name, now.Place(), was.Place())
	}
	if now.KeyFile != was.KeyFile {
		r.note("the key of vault %s is now read from %s, and no longer from %s", now.Name, now.KeyFile, was.KeyFile)
	}
	// Vaults that shared its key, or its credentials, go on doing so.
	for j := range vaults {
		if was.KeyFile != "" && now.KeyFile != "" && vaults[j].KeyFile == was.KeyFile {
			vaults[j].KeyFile = now.KeyFile
		}
		if was.CredentialsFile != "" && now.CredentialsFile != "" && vaults[j].CredentialsFile == was.CredentialsFile {
			vaults[j].CredentialsFile = now.CredentialsFile
		}
	}
	vaults[i] = now
}

// placeStore settles the new host's store, which stays encrypted if the old one was.
func (r *rebuilder) placeStore(here *config.Config) error {
	file := &r.carried.File
	switch {
	case r.Flags.Store != "":
		file.Store = here.Store
	case r.carried.Vault == "" && r.at.IsDirectory():
		file.Store, file.KeyFile = r.at.Path, r.at.KeyFile // it is the host's own store that has survived
	case file.Store != "" && (!filepath.IsAbs(file.Store) || isMissing(filepath.Dir(file.Store))):
		r.note("the store was at %s, which this machine does not have; it is now in the state directory", file.Store)
		file.Store = ""
	}
	if file.KeyFile == "" || !isMissing(file.KeyFile) || r.exists {
		return nil
	}
	if r.at.KeyFile == "" {
		return fmt.Errorf("the host's store was encrypted, and the new one needs a key too; put it back, or run \"holdfast key new %s\"", file.KeyFile)
	}
	r.note("the store's key %s is missing, so the new store has the key %s", file.KeyFile, r.at.KeyFile)
	file.KeyFile = r.at.KeyFile
	return nil
}

func readPresent(flags config.Flags) (file string, text []byte, exists bool, err error) {
	if file, err = config.FileOf(flags); err != nil || isMissing(file) {
		return file, nil, false, err
	}
	present, err := config.Load(flags)
	if err != nil {
		return file, nil, false, err
	}
	return file, present.Text, true, nil
}

// writeBeside durably gives some text the first name that is free, of FILE, FILE.recovered, FILE.recovered2 and so on,
// unless one of those has it already.
func writeBeside(file string, text []byte) (written string, err error) {
	for n := 0; ; n++ {
		if written = file; n == 1 {
			written += ".recovered"
		} else if n > 1 {
			written += ".recovered" + strconv.Itoa(n)
		}
		err := durable.Create(written, text)
		if had, _ := os.ReadFile(written); errors.Is(err, fs.ErrExist) && !bytes.Equal(had, text) {
			continue
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		return written, nil
	}
}
