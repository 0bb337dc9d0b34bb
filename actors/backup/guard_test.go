package backup

import (
	"testing"

	"github.com/holdfast/holdfast/config"
)

func TestTheDefaultGuardTripsOverAThousandFilesThatAreHalfOrFiftyThousand(t *testing.T) {
	guard := *config.Resolve().Guard
	for _, c := range []struct {
		displaced, files uint64
		trips            bool
	}{
		{0, 0, false}, {1000, 1000, false}, {1001, 2002, true}, {1001, 2003, false}, {49_999, 1e9, false}, {50_000, 1e9, true},
	} {
		if Trips(guard, c.displaced, c.files) != c.trips {
			t.Errorf("%+v", c)
		}
	}
	if guard.Disabled = true; Trips(guard, 1e6, 1e6) {
		t.Error("it trips when disabled")
	}
}
