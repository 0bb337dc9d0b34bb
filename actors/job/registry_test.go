package job

import (
	"context"
	"testing"
)

func TestRegistryRefusesMalformedWorkflows(t *testing.T) {
	step := Step[int]{Name: "a", Do: func(context.Context, *Run, *int) error { return nil }}
	var registry Registry
	if err := registry.Register(Workflow[int]{Kind: "taken", Steps: []Step[int]{step}}); err != nil {
		t.Fatal(err)
	}
	for name, workflow := range map[string]Workflow[int]{
		"no kind":       {Steps: []Step[int]{step}},
		"kind taken":    {Kind: "taken", Steps: []Step[int]{step}},
		"no steps":      {Kind: "k"},
		"step repeated": {Kind: "k", Steps: []Step[int]{step, step}},
		"no Do":         {Kind: "k", Steps: []Step[int]{{Name: "a"}}},
	} {
		if registry.Register(workflow) == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}
