package feed

import (
	"strconv"
	"testing"
	"time"
)

// A scan may still be under way in a root, and goes by whether that is lost.
func TestAFeedThatGivesUpItsPlaceLosesAllItsRoots(t *testing.T) {
	h := NewHub()
	defer h.Close()
	for i := range feedsMax {
		h.feeds[strconv.Itoa(i)] = &feed{expiry: time.NewTimer(trustFor), roots: []*root{newRoot(h, standing{}, false), newRoot(h, standing{}, false)}}
	}
	if h.makeRoom("new") {
		t.Fatal("a feed that is whole gave up its place")
	}
	halfLost := h.feeds["0"]
	halfLost.roots[0].lose(errTooMany)
	if !h.makeRoom("new") || halfLost.roots[1].lost == nil {
		t.Errorf("%d feeds are left, and the other root is lost for %v", len(h.feeds), halfLost.roots[1].lost)
	}
}
