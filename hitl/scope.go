package hitl

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/superstep/superstep/graph"
)

// A scope is one run of a gate's Do, and is in its context. Outside any call it is zero.
// Goroutines that Do starts may share it.
type scope struct {
	task, key string      // the Keys of the task and of the call
	shared    bool        // the call, or one around it, holds a lock that duplicates wait for
	waiting   atomic.Bool // something inside it waits for an answer

	mu    sync.Mutex     // guards asked
	asked map[string]int // by question and prompt
}

type scopeKey struct{}

func scopeIn(ctx context.Context) *scope {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		if task, _ := graph.Current(ctx); s.task == task.Key {
			return s
		}
	}
	return &scope{}
}

// noteWaiting remembers a pause, so that it holds even if Do swallows err.
func (s *scope) noteWaiting(err error) {
	if errors.Is(err, graph.ErrWaiting) {
		s.waiting.Store(true)
	}
}

// questionKey binds a question to the call and not to the task, so that whichever
// attempt or duplicate takes the call further gets the same answers.
func (s *scope) questionKey(name string, prompt []byte) string {
	if s.key == "" {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked == nil {
		s.asked = map[string]int{}
	}
	same := digest(name, string(prompt))
	s.asked[same]++
	return fmt.Sprintf("%s/%d", s.key, s.asked[same])
}
