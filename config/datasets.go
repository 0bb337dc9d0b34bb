package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// checkDatasets reports the problems that take more than one value to see. An
// empty name or path has been reported already, and is passed over.
func checkDatasets(datasets []Dataset, r *report) {
	firstLine := map[string]int{}
	for i, dataset := range datasets {
		key := fmt.Sprintf("datasets[%d].name", i)
		if line, taken := firstLine[dataset.Name]; taken {
			r.add(r.lines[key], key, fmt.Errorf("the dataset at line %d is also named %q; rename one", line, dataset.Name))
		} else if dataset.Name != "" {
			firstLine[dataset.Name] = r.lines[key]
		}

		for j, err := range checkPaths(dataset.Paths) {
			if err != nil {
				key := fmt.Sprintf("datasets[%d].paths[%d]", i, j)
				r.add(r.lines[key], key, err)
			}
		}
	}
}

func checkExcludes(datasets []Dataset, check func(pattern string) error, r *report) {
	for i, dataset := range datasets {
		for j, pattern := range dataset.Exclude {
			if err := check(pattern); err != nil {
				key := fmt.Sprintf("datasets[%d].exclude[%d]", i, j)
				r.add(r.lines[key], key, err)
			}
		}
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
