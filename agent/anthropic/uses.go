package anthropic

import (
	"fmt"
	"strings"

	"github.com/superstep/superstep/agent"
)

// A useMeter counts the uses of Anthropic's own tools in one reply, across its pauses,
// and ends a reply that would pass what was reserved for it. Anthropic limits only its
// web tools, and lets the model go on trying those, reading its whole input each time.
type useMeter struct {
	limit  int
	byName map[string]int
	made   int  // less those that Anthropic turned down
	rounds int  // of uses side by side; the model reads its input again after each
	open   bool // the latest round has had no result
}

// start counts a use that the model has begun to write, and which has not run yet.
func (m *useMeter) start(name string) error {
	if !m.open {
		m.rounds++
	}
	m.open = true
	if m.rounds > m.limit+1 || m.made >= m.limit && !limitsItself(name) {
		return &agent.ModelError{Message: fmt.Sprintf("the reply was ended, since it went on to use %q after its %d uses of the provider's tools; raise MaxUses", name, m.limit)}
	}
	m.byName[name]++
	m.made++
	return nil
}

// end notes the result of a use, which has an error's code if it failed.
func (m *useMeter) end(code string) {
	m.open = false
	if code == "max_uses_exceeded" {
		m.made--
	}
}

// limitsItself reports whether the tool of that name or type takes max_uses.
func limitsItself(name string) bool { return strings.HasPrefix(name, "web_") }
