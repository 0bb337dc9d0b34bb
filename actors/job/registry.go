package job

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
)

// A Registry holds the kinds of job that a host can run. The zero value is
// empty. Every kind is registered before the engine starts.
type Registry struct {
	kinds map[string]registered
}

type registered struct {
	definition Definition
	plan       *Plan
}

// Register adds workflows. It refuses one that is malformed or whose kind is taken.
func (r *Registry) Register(workflows ...Definition) error {
	if r.kinds == nil {
		r.kinds = map[string]registered{}
	}
	for _, workflow := range workflows {
		plan, err := workflow.plan()
		if err != nil {
			return err
		}
		if r.Plan(plan.Kind) != nil {
			return fmt.Errorf("workflow %q is registered twice", plan.Kind)
		}
		r.kinds[plan.Kind] = registered{workflow, &plan}
	}
	return nil
}

// Plan returns the outline of a kind's workflow, or nil for an unknown kind.
func (r *Registry) Plan(kind string) *Plan { return r.kinds[kind].plan }

// Check returns an error unless a job of this kind could run with this data.
func (r *Registry) Check(kind string, data []byte) error {
	if r.Plan(kind) == nil {
		return fmt.Errorf("this holdfast has no jobs of kind %q", kind)
	}
	return r.kinds[kind].definition.check(data)
}

const idBytes = 8

// NewID returns a job id: 16 random hexadecimal digits.
func NewID(random io.Reader) (string, error) {
	var id [idBytes]byte
	if _, err := io.ReadFull(random, id[:]); err != nil {
		return "", fmt.Errorf("make a job id: %w", err)
	}
	return hex.EncodeToString(id[:]), nil
}

// DerivedID returns the same id for the same parts, which makes a request that has
// a name of its own safe to repeat.
func DerivedID(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:idBytes])
}

// CheckID returns an error unless NewID could have returned id.
func CheckID(id string) error {
	if len(id) != 2*idBytes || strings.Trim(id, "0123456789abcdef") != "" {
		return fmt.Errorf("job id %q is not %d lower-case hexadecimal digits", id, 2*idBytes)
	}
	return nil
}
