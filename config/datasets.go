package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// checkHost reports the problems of a file's own keys that take more than one
// value to see.
func checkHost(config *Config, r *report) {
	if (r.lines["host.cert_file"] == 0) != (r.lines["host.key_file"] == 0) {
		r.at("host", errors.New("needs both cert_file and key_file, or neither"))
	}
	if config.Verify.Schedule.IsOnChange() {
		r.at("verify.schedule", errors.New(`cannot be "on-change", which is for datasets`))
	}
	for i, recipient := range config.Notify {
		key := fmt.Sprintf("notify[%d]", i)
		given := slices.DeleteFunc([]string{".url", ".url_file", ".command"}, func(field string) bool { return r.lines[key+field] == 0 })
		if len(given) != 1 || given[0] == ".command" && len(recipient.Command) == 0 {
			r.at(key, errors.New("needs one of url, url_file and command"))
		}
	}
	// A file names only its own profiles, so that it means the same on any host.
	profiles := []string{DefaultProfile}
	for _, profile := range config.Profiles {
		profiles = append(profiles, profile.Name)
	}
	for i, dataset := range config.Datasets {
		key := fmt.Sprintf("datasets[%d].profile", i)
		if err := checkOneOf(dataset.Profile, profiles...); dataset.Profile != "" && err != nil {
			r.at(key, err)
		}
	}
}

// checkCatalog reports the problems that take more than one value to see. An
// empty name or path has been reported already, and is passed over.
func checkCatalog(catalog *Catalog, r *report) {
	checkHooks(catalog, r)
	checkVolumes(catalog, r)
	checkPlugins(catalog, r)
	checkDatabases(catalog, r)
	checkReplication(catalog, r)
	firstLine := map[[2]string]int{}
	checkUnique := func(kind string, i int, name string) {
		key := fmt.Sprintf("%ss[%d].name", kind, i)
		if line, taken := firstLine[[2]string{kind, name}]; taken {
			r.at(key, fmt.Errorf("the %s at line %d is also named %q; rename one", kind, line, name))
		} else if name != "" {
			firstLine[[2]string{kind, name}] = r.lines[key]
		}
	}
	for i, profile := range catalog.Profiles {
		checkUnique("profile", i, profile.Name)
	}
	for i, dataset := range catalog.Datasets {
		checkUnique("dataset", i, dataset.Name)
		for j, err := range checkPaths(dataset.Paths) {
			if err != nil {
				key := fmt.Sprintf("datasets[%d].paths[%d]", i, j)
				r.at(key, err)
			}
		}
	}
}

func checkExcludes(catalog *Catalog, check func(pattern string) error, r *report) {
	catalog.EachSettings(func(section string, settings Settings) {
		for i, pattern := range settings.Exclude {
			if err := check(pattern); err != nil {
				key := fmt.Sprintf("%s.exclude[%d]", section, i)
				r.at(key, err)
			}
		}
	})
}

// EachSettings visits every layer of settings, with the key of its section.
func (c *Catalog) EachSettings(visit func(section string, settings Settings)) {
	visit("defaults", c.Defaults)
	for i, profile := range c.Profiles {
		visit(fmt.Sprintf("profiles[%d]", i), profile.Settings)
	}
	for i, dataset := range c.Datasets {
		visit(fmt.Sprintf("datasets[%d]", i), dataset.Settings)
	}
}

// checkPaths returns the problem, or nil, of each path of one dataset.
func checkPaths(paths []string) []error {
	// With a slash at the end of each, what lies inside a directory sorts
	// directly after it.
	asDir := func(i int) string { return strings.TrimSuffix(paths[i], "/") + "/" }
	var order []int
	for i, path := range paths {
		if path != "" {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return strings.Compare(asDir(i), asDir(j)) })

	problems := make([]error, len(paths))
	byLastElement := map[string]string{}
	outer := -1
	for _, i := range order {
		if outer >= 0 && strings.HasPrefix(asDir(i), asDir(outer)) {
			problems[i] = fmt.Errorf("%q is already covered by %q; remove one", paths[i], paths[outer])
			continue
		}
		outer = i
		last := filepath.Base(paths[i])
		if other, taken := byLastElement[last]; taken {
			problems[i] = fmt.Errorf("%q and %q would both be restored as %q; put them in separate datasets", other, paths[i], last)
		}
		byLastElement[last] = paths[i]
	}
	return problems
}
