package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const layered = `
defaults: {schedule: "@daily", exclude: ["*.tmp"], atime: true, keep: {daily: 7, weekly: 4}, read_limit: 1MB}
profiles:
  - {name: office, schedule: "@hourly", keep: {last: 3}, guard: {percent: 10}}
datasets:
  - {name: inherits, paths: [/a], profile: office}
  - {name: resets, paths: [/b], profile: office, schedule: never, exclude: [], atime: false, keep: {}, guard: {}, read_limit: 0}
`

func mustParse(t *testing.T, text string) Catalog {
	t.Helper()
	catalog, err := Flags{}.ParseCatalog("f", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return catalog
}

func TestTheNearestLayerDecidesAllOfAKey(t *testing.T) {
	catalog := mustParse(t, layered)
	for i, want := range [][]string{{
		`profile "office" dataset`, `exclude ["*.tmp"] defaults`, `content "full" built-in`, `atime true defaults`, `schedule "@hourly" office`,
		`keep {"last":3} office`, `guard {"min_files":1000,"percent":10,"max_files":50000} office`,
	}, {
		`exclude [] dataset`, `atime false dataset`, `schedule "never" dataset`, `keep {} dataset`,
		`guard {"min_files":1000,"percent":50,"max_files":50000} dataset`,
	}} {
		d := catalog.Datasets[i]
		var got []string
		for _, value := range d.Explain(Layer{"defaults", catalog.Defaults}, Layer{"office", catalog.Profiles[0].Settings}, Layer{OriginDataset, d.Settings}) {
			got = append(got, fmt.Sprintf("%s %s %s", value.Key, value.JSON, value.Origin))
		}
		for _, line := range want {
			if !slices.Contains(got, line) {
				t.Errorf("%s: want %s in\n%s", d.Name, line, strings.Join(got, "\n"))
			}
		}
	}
}

func TestAmendChangesOnlyWhatIsAssigned(t *testing.T) {
	was := mustParse(t, `datasets: [{name: "1.10", paths: [/a], atime: true, content: none, keep: {daily: 7}}]`)
	got, err := Flags{}.Amend(was, []string{"schedule=*/5 * * * *", "keep={last: 3}", "content=", "paths=/my: files", `exclude=["*.o"]`})
	want := mustParse(t, `datasets: [{name: "1.10", paths: ["/my: files"], atime: true, keep: {last: 3}, schedule: "*/5 * * * *", exclude: ["*.o"]}]`)
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
	for assignment, want := range map[string]string{
		"atime": "is not KEY=VALUE", "name=b": "cannot be changed", "name=": "cannot be changed", "paths=": "is missing",
		"paths=/a,/b": "expected a list", "keep={last: 3": "a section as", "keep={last: -1}": "whole number",
		"kep={}": `did you mean "keep"`, "shedule=": `did you mean "schedule"`,
	} {
		_, err := Flags{}.Amend(was, []string{assignment})
		wantError(t, err, want)
	}
}

func FuzzAnExportReadsBackTheSame(f *testing.F) {
	f.Add(layered)
	_, catalog, _ := strings.Cut(sample, "defaults:")
	f.Add("defaults:" + catalog)
	f.Add(`datasets: [{name: "null", paths: ["/a #b"], exclude: ["~", "!a", "no", " x ", "1e3", '\#', "<<", "a\tb", "😀"]}]`)
	f.Add(`defaults: {exclude: ["a\x7fb", "a\u0085b", "a\u009fb", "a \u2028 b", "\ufeff", "\uffff", "a\nb"]}`)
	f.Add(`defaults: {read_limit: 1234567, keep: {within: 1.5ms}}`)
	f.Add(`{defaults: {keep: {}, guard: {}}, profiles: [{name: a, exclude: []}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		want, err := Flags{}.ParseCatalog("f", []byte(text))
		if err != nil {
			return
		}
		asYAML, err := want.YAML()
		if err != nil {
			t.Fatal(err)
		}
		for _, exported := range [][]byte{asYAML, encode(want)} {
			if diff := cmp.Diff(string(encode(want)), string(encode(mustParse(t, string(exported))))); diff != "" {
				t.Errorf("%s\n%s", exported, diff)
			}
		}
	})
}
