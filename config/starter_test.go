package config

import (
	"regexp"
	"testing"
)

func TestAStarterIsValidAsItIsAndWithEveryExampleInUse(t *testing.T) {
	example := regexp.MustCompile(`(?m)^( *)#([^ ]|  )`)
	for _, starter := range []Starter{{}, {Store: "/b", Datasets: []Dataset{{Name: "1.10", Paths: []string{"/srv/a: #b\t\u00a0\\"}}}}} {
		plain, err := LoadText(Flags{State: "/state"}, "starter.yaml", starter.Text())
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range starter.Datasets {
			if got := plain.Datasets[i]; got.Name != want.Name || got.Paths[0] != want.Paths[0] {
				t.Errorf("the dataset is %+v, want %+v", got, want)
			}
		}
		full, err := LoadText(Flags{}, "starter.yaml", example.ReplaceAll(starter.Text(), []byte("$1$2")))
		if err != nil {
			t.Fatal(err)
		}
		if len(full.Datasets) != len(starter.Datasets)+1 || len(full.Vaults) != 1 || len(full.Notify) != 1 {
			t.Errorf("some examples were not taken up: %+v", full)
		}
	}
}
