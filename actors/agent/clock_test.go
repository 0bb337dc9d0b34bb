package agent_test

import (
	"sync"
	"time"

	"github.com/holdfast/holdfast/config"
)

// limit is a timeout that no test reaches by waiting, however slow the machine. It is up once a test has skipped it.
const limit = config.Duration(time.Hour)

// A clock is the system's, but for the time that has been skipped.
type clock struct {
	mu      sync.Mutex
	skipped time.Duration
	due     map[*time.Timer]time.Time
}

func (c *clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(c.skipped)
}

func (c *clock) AfterFunc(delay time.Duration, task func()) (stop func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	timer := time.AfterFunc(delay, task)
	c.due[timer] = time.Now().Add(c.skipped + delay)
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return timer.Stop()
	}
}

func (c *clock) skip(length config.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.skipped += time.Duration(length)
	for timer, due := range c.due {
		if timer.Stop() {
			timer.Reset(time.Until(due) - c.skipped)
		}
	}
}

// outlast runs an operation, and skips the limit once that has written a file.
func (s *site) outlast(name string, operation func() error) error {
	s.t.Helper()
	ended := make(chan error, 1)
	go func() { ended <- operation() }()
	s.await(name)
	s.clock.skip(limit)
	return <-ended
}
