package projections_test

import (
	"fmt"
	"testing"

	"github.com/holdfast/holdfast/projections"
)

func TestBoardPagesNewestFirstAndCountsOnlyWhatIsVisible(t *testing.T) {
	queue := example(t)
	for _, c := range []struct {
		filter projections.Filter
		hidden string
		want   string
	}{
		{projections.Filter{Limit: 3}, "", "[[cc1 bb1 aa2] [aa1]] map[failed:1 paused:1 queued:2] 3"},
		{projections.Filter{Limit: 2}, "", "[[cc1 bb1] [aa2 aa1]] map[failed:1 paused:1 queued:2] 3"},
		{projections.Filter{Kind: "backup", Statuses: []projections.Status{projections.Queued}}, "", "[[cc1 aa1]] map[failed:1 queued:2] 3"},
		{projections.Filter{Limit: 1}, "x", "[[bb1]] map[failed:1] 1"},
		{projections.Filter{Dataset: "x"}, "x", "[[]] map[] 1"},
	} {
		var (
			pages [][]string
			board projections.Board
		)
		for more := true; more; more = c.filter.After != 0 {
			board = queue.Board(c.filter, func(subject projections.Subject) bool { return subject.Dataset != c.hidden })
			var ids []string
			for _, job := range board.Jobs {
				ids = append(ids, job.ID)
			}
			pages, c.filter.After = append(pages, ids), board.Next
		}
		if got := fmt.Sprint(pages, board.Counts, len(board.Subjects)); got != c.want {
			t.Errorf("%+v without %q: got %s, want %s", c.filter, c.hidden, got, c.want)
		}
	}
}
