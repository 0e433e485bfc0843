package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// scheduleThread and a graph's name are the ID of the thread that holds its schedules.
// It has no status, so it is never listed. Its lease lets only one process fire them.
const scheduleThread = "superstep:schedules:"

// A Schedule submits the same input at the times that a cron expression gives.
type Schedule struct {
	ID    string `json:"id"`    // within its graph; made up if it is empty
	Graph string `json:"graph"` // may be empty if the runner has only one
	// Cron has the five fields from minute to day of the week, or is a word such as @daily
	// or "@every 90m". A time that a change of the clocks skips fires just after the change,
	// and one that it repeats fires once, unless the schedule fires every hour.
	Cron string `json:"cron"`
	Zone string `json:"zone,omitzero"` // an IANA name; UTC by default

	Thread   string            `json:"thread,omitzero"` // "" makes a new thread each time
	Input    json.RawMessage   `json:"input,omitzero"`  // as [graph.Graph.ParseUpdate] takes
	Settings json.RawMessage   `json:"settings,omitzero"`
	Labels   map[string]string `json:"labels,omitzero"`
	IfBusy   Policy            `json:"if_busy,omitzero"`
	Missed   Missed            `json:"missed,omitzero"`
	Disabled bool              `json:"disabled,omitzero"`
	Until    time.Time         `json:"until,omitzero"` // if set, it never fires later

	// These are set by the runner. Next is zero if it will not fire.
	Next    time.Time `json:"next,omitzero"`
	Created time.Time `json:"created,omitzero"`
	Updated time.Time `json:"updated,omitzero"`
}

// Missed says what becomes of the times that passed while no runner was up.
type Missed string

const (
	RunOnce Missed = ""     // one run makes up for them all
	Skip    Missed = "skip" // a time that is more than a minute past gets no run
	RunAll  Missed = "all"  // each gets its run
)

// SetSchedule stores a schedule, in place of any with its graph and ID. Setting one that
// is stored already keeps its next time, so a host may set its schedules each time it starts.
func (r *Runner) SetSchedule(ctx context.Context, s Schedule) (Schedule, error) {
	g, err := r.graphs.named(s.Graph)
	if err != nil {
		return s, err
	}
	s.Graph, s.ID = g.Name(), cmp.Or(s.ID, strings.ToLower(rand.Text()))
	s.Until = s.Until.UTC()
	times, err := s.check(g)
	if err != nil {
		return s, fmt.Errorf("schedule %.64q: %w", s.ID, err)
	}
	err = r.changeSchedules(ctx, s.Graph, func(t *thread.Thread, all []Schedule) ([]Schedule, error) {
		now := time.Now().UTC()
		s.Created, s.Updated, s.Next = now, now, s.limit(times.next(now))
		if at := slices.IndexFunc(all, func(old Schedule) bool { return old.ID == s.ID }); at >= 0 {
			old := all[at]
			s.Created = old.Created
			if old.Cron == s.Cron && old.Zone == s.Zone && !old.Next.IsZero() {
				s.Next = s.limit(old.Next)
			}
			all = slices.Delete(all, at, at+1)
		}
		t.Queue(put(schedulePrefix+s.ID, s))
		return append(all, s), nil
	})
	return s, err
}

func (s *Schedule) check(g *graph.Graph) (times, error) {
	switch {
	case len(s.ID) > 256 || checkID(s.ID) != nil:
		return times{}, fmt.Errorf("%w: its ID must be text of at most 256 bytes", graph.ErrInvalid)
	case s.Missed != RunOnce && s.Missed != Skip && s.Missed != RunAll:
		return times{}, fmt.Errorf("%w: %q is not a policy for missed times", graph.ErrInvalid, s.Missed)
	case s.Until.Year() < 0 || s.Until.Year() > 9999:
		return times{}, fmt.Errorf("%w: its Until is outside the years 0 to 9999; for no end, leave it zero", graph.ErrInvalid)
	}
	_, bad := s.request(g, time.Now())
	if s.Thread != "" {
		bad = errors.Join(bad, checkID(s.Thread))
	}
	parsed, err := parseTimes(s.Cron, s.Zone)
	return parsed, errors.Join(err, bad, checkJSON("its Input", s.Input), checkJSON("its Settings", s.Settings), s.IfBusy.check(), checkpoint.CheckLabels(s.Labels))
}

// limit returns at, or zero if the schedule does not fire then.
func (s *Schedule) limit(at time.Time) time.Time {
	if s.Disabled || !s.Until.IsZero() && at.After(s.Until) {
		return time.Time{}
	}
	return at.UTC()
}

// request returns what the schedule submits at one of its times. Its key makes firing twice harmless.
func (s *Schedule) request(g *graph.Graph, at time.Time) (_ Request, err error) {
	req := Request{Graph: s.Graph, Settings: s.Settings, Labels: s.Labels, IfBusy: s.IfBusy, By: "schedule " + s.ID,
		Key: "schedule/" + s.ID + "/" + at.UTC().Format(time.RFC3339)}
	if s.Input != nil {
		req.Input, err = g.ParseUpdate(s.Input)
	}
	return req, err
}

// DeleteSchedule removes a schedule. It fails with [checkpoint.ErrNotFound] if there is none.
func (r *Runner) DeleteSchedule(ctx context.Context, graphName, id string) error {
	g, err := r.graphs.named(graphName)
	if err != nil {
		return err
	}
	return r.changeSchedules(ctx, g.Name(), func(t *thread.Thread, all []Schedule) ([]Schedule, error) {
		at := slices.IndexFunc(all, func(s Schedule) bool { return s.ID == id })
		if at < 0 {
			return nil, fmt.Errorf("schedule %.64q: %w", id, checkpoint.ErrNotFound)
		}
		t.Queue(remove(schedulePrefix + id))
		return slices.Delete(all, at, at+1), nil
	})
}

// Schedules returns those of all the runner's graphs, by graph and then by ID.
func (r *Runner) Schedules(ctx context.Context) (all []Schedule, _ error) {
	for _, name := range r.graphs.names {
		_, some, err := readSchedules(ctx, r.store, name)
		if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

func readSchedules(ctx context.Context, store checkpoint.Store, name string) (checkpoint.Thread, []Schedule, error) {
	info, found, err := store.Read(ctx, scheduleThread+name, record.Under(schedulePrefix))
	if err != nil {
		return info, nil, err
	}
	all, err := decodeAll[Schedule](found[0])
	return info, all, err
}

type scheduleChange = func(*thread.Thread, []Schedule) ([]Schedule, error)

func (r *Runner) changeSchedules(ctx context.Context, name string, change scheduleChange) error {
	info, err := r.store.Post(ctx, scheduleThread+name, checkpoint.Post{Create: true, Graph: name})
	if err != nil {
		return err
	}
	if _, err := holdSchedules(ctx, r, name, 2*r.lease, change); err != nil {
		return err
	}
	r.wake(ctx, info, false)
	return nil
}

// holdSchedules makes a change to a graph's schedules under their lease, and returns when the next is due.
func holdSchedules(ctx context.Context, r *Runner, name string, wait time.Duration, change scheduleChange) (due time.Time, _ error) {
	t, err := thread.Open(ctx, r.store, scheduleThread+name, thread.Options{Lease: r.lease, BusyWait: wait, Unbegun: true})
	if err != nil {
		return due, err
	}
	defer t.Abandon() //nolint:errcheck // After a failure the lease runs out by itself.
	info, all, err := readSchedules(ctx, r.store, name)
	if err == nil {
		all, err = change(t, all)
	}
	if err != nil {
		return due, err
	}
	for _, s := range all {
		if !s.Next.IsZero() && (due.IsZero() || s.Next.Before(due)) {
			due = s.Next
		}
	}
	t.Schedule(due, info.Posts)
	return due, t.Close()
}

// fireSchedules is the visit to a graph's schedules. Each that is due fires once, so one
// with many missed times does not hold up the rest. Nor does one that fails, which stays due.
func fireSchedules(ctx context.Context, r *Runner, name string) (time.Time, error) {
	var failures error
	due, err := holdSchedules(ctx, r, name, 0, func(t *thread.Thread, all []Schedule) ([]Schedule, error) {
		for i := range all {
			s := &all[i]
			if s.Next.IsZero() || s.Next.After(time.Now()) {
				continue
			}
			if err := s.fire(ctx, r); err != nil {
				failures = errors.Join(failures, fmt.Errorf("schedule %.64q: %w", s.ID, err))
				continue
			}
			t.Queue(put(schedulePrefix+s.ID, s))
		}
		return all, nil
	})
	return due, cmp.Or(err, failures)
}

// fire submits the run that is due, and moves Next on.
func (s *Schedule) fire(ctx context.Context, r *Runner) error {
	g, err := r.graphs.named(s.Graph)
	if err != nil {
		return err
	}
	times, err := parseTimes(s.Cron, s.Zone)
	if err != nil {
		return err
	}
	at, now := s.Next, time.Now()
	if s.Missed == Skip && now.Sub(at) > time.Minute {
		s.Next = s.limit(times.next(now.Add(-time.Minute)))
		return nil
	}
	req, err := s.request(g, at)
	if err == nil {
		_, err = r.Submit(ctx, cmp.Or(s.Thread, s.Graph+"-"+s.ID+"-"+at.Format("20060102T150405Z")), req)
	}
	waitsForRoom := s.Missed == RunAll && errors.Is(err, ErrQueueFull)
	if waitsForRoom || err != nil && !graphRefuses(err) {
		return err
	}
	if err != nil && !errors.Is(err, ErrBusy) {
		r.log.Error("a schedule's run was refused", "schedule", s.ID, "time", at, "error", err)
	}
	next := times.next(at)
	if s.Missed == RunOnce && next.Before(now) {
		next = times.next(now)
	}
	s.Next = s.limit(next)
	return nil
}
