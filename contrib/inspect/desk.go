package inspect

import (
	"errors"
	"fmt"
	"sync"

	"github.com/superstep/superstep/graph"
)

// maxNotes bounds the errors that are remembered for the page. All are logged.
const maxNotes = 1000

// A desk holds what the page must show but the store does not know: decisions
// that wait for a busy thread, and why any of them then failed.
type desk struct {
	mu      sync.Mutex
	queued  map[subject]string // to who decided
	notes   map[subject]string
	dropped []error // decisions given up on Close
}

type subject struct{ thread, interrupt string }

// claim makes these the only answers on their way to their questions.
func (d *desk) claim(thread string, answers []graph.Answer) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range answers {
		if by, ok := d.queued[subject{thread, a.ID}]; ok {
			return fmt.Errorf("%w by %s, whose decision is on its way", graph.ErrAnswered, by)
		}
	}
	if d.queued == nil {
		d.queued = map[subject]string{}
	}
	for _, a := range answers {
		d.queued[subject{thread, a.ID}] = a.By
		delete(d.notes, subject{thread, a.ID})
	}
	return nil
}

// release ends a claim. unheard is an error that no request has reported.
func (d *desk) release(thread string, answers []graph.Answer, unheard error, closing bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range answers {
		delete(d.queued, subject{thread, a.ID})
		if unheard == nil {
			continue
		}
		err := fmt.Errorf("the decision of %s was not recorded: %w", a.By, unheard)
		if d.remember(subject{thread, a.ID}, err.Error()); closing {
			d.dropped = append(d.dropped, fmt.Errorf("inspect: thread %q, interrupt %q: %w", thread, a.ID, err))
		}
	}
}

func (d *desk) remember(s subject, note string) {
	if d.notes == nil {
		d.notes = map[subject]string{}
	}
	for other := range d.notes {
		if len(d.notes) < maxNotes {
			break
		}
		delete(d.notes, other)
	}
	d.notes[s] = note
}

func (d *desk) status(thread, interrupt string) (queuedBy, problem string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queued[subject{thread, interrupt}], d.notes[subject{thread, interrupt}]
}

func (d *desk) lost() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return errors.Join(d.dropped...)
}
