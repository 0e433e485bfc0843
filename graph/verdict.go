package graph

import (
	"context"
	"errors"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/thread"
)

// A call that has failed is tried again when its node runs again, like any unfinished work.
// But if the node went on to make the same call anew, the failure is a part of how it got
// where it is: a second try might work, and repeat the effects of the call that followed.
// So that failure is recorded as the call's verdict, which later attempts get at once. So is
// a step limit, which a node may take for a result.

type failedCall struct {
	work *thread.Work
	err  error
}

// noteFailure is called with the attempt's usage locked, when c has ended with err.
func (c *call) noteFailure(err error) {
	interrupted := errors.Is(err, ErrWaiting) || errors.Is(err, ErrStopped) || errors.Is(err, context.Canceled)
	if interrupted || isFault(err) || c.parent.halted(c.owner) != nil {
		return
	}
	s := c.of.seriesOf(c.record)
	s.failed = append(s.failed, failedCall{c.work, err})
	if errors.Is(err, ErrStepLimit) && c.storable {
		c.owner.records().SetVerdict(c.work, noteOf(FailureOf(err)))
	}
}

// supersede records the verdicts of the calls that failed before another of their series began.
func (cs *calls) supersede(task thread.Task, s *series) {
	for _, failed := range s.failed {
		task.SetVerdict(failed.work, noteOf(FailureOf(failed.err)))
		put(&cs.superseded, failed.work, true)
	}
	s.failed = nil
}

// liftVerdicts lets calls be tried again after an attempt has failed with err, unless the
// node had got past them and then failed for another reason.
func (cs *calls) liftVerdicts(task thread.Task, err error) {
	for w := range cs.claimed {
		if w.Note != nil && (!cs.superseded[w] || strings.Contains(err.Error(), w.Note.Error)) {
			task.SetVerdict(w, nil)
		}
	}
}

// A verdict is a call's failure as it was recorded. Of the errors that it wrapped only the
// texts are left, so [errors.Is] finds a sentinel by its text.
type verdict struct{ *Failure }

func verdictOf(w *thread.Work) verdict { return verdict{failureIn(w.Note, checkpoint.Failed)} }

func (v verdict) Unwrap() error { return v.Failure }

func (v verdict) Is(target error) bool {
	return strings.Contains(": "+v.Message+": ", ": "+target.Error()+": ")
}
