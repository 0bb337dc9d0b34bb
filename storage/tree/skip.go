package tree

import "github.com/holdfast/holdfast/storage/store"

// UpcomingLeaf returns the id of the leaf that NextLeaf would load, or zero if that would load none.
func (c *Cursor) UpcomingLeaf() (store.ID, error) {
	for c.atPart() {
		if c.nextPart().level == 0 {
			return c.nextPart().ID, nil
		}
		if err := c.load(); err != nil {
			return store.ID{}, err
		}
	}
	return store.ID{}, nil
}

// SkipLeaf passes the upcoming leaf, whose first and last names the caller knows, unless it is out of order.
func (c *Cursor) SkipLeaf(first, last string) (skipped bool) {
	if first <= c.last {
		return false
	}
	c.dropPart()
	c.last = last
	return true
}
