package runnertest

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata" // for machines that have no zones

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/runner"
)

// virtually runs a check in virtual time, which begins on 1 January 2000.
func virtually(t *testing.T, check func(r *rig)) {
	synctest.Test(t, func(t *testing.T) { check(&rig{T: t, Site: inMemory(t), ctx: t.Context()}) })
}

// sleepUntil takes a time in UTC, as "Apr 2 06:00".
func (r *rig) sleepUntil(moment string) {
	until, err := time.Parse("2006 Jan 2 15:04", "2000 "+moment)
	r.ok(err)
	time.Sleep(time.Until(until))
	synctest.Wait()
}

// firings lists when a thread's runs were made, in UTC.
func (h host) firings(thread string) (times []string) {
	runs, err := h.Runs(h.r.ctx, thread, 0, 100)
	h.r.ok(err)
	for _, run := range slices.Backward(runs) {
		h.r.equal(run.Status, runner.Done)
		times = append(times, run.Created.UTC().Format("Jan 2 15:04"))
	}
	return times
}

// New York's clocks went from 2:00 to 3:00 on 2 April 2000, at 7:00 UTC, and from
// 2:00 back to 1:00 on 29 October, at 6:00 UTC.
func TestSchedulesAcrossAClockChange(t *testing.T) {
	for name, c := range map[string]struct {
		cron, from, until string
		want              []string
	}{
		"a time of day keeps to the wall clock": {"0 9 * * *", "Apr 1 13:00", "Apr 2 15:00", []string{"Apr 1 14:00", "Apr 2 13:00"}},
		"a time that is skipped still fires":    {"30 2 * * *", "Apr 2 05:00", "Apr 3 07:00", []string{"Apr 2 07:00", "Apr 3 06:30"}},
		"a time that comes twice fires once":    {"30 1 * * *", "Oct 29 04:00", "Oct 30 07:00", []string{"Oct 29 05:30", "Oct 30 06:30"}},
		"every hour, as the clocks go forward":  {"30 * * * *", "Apr 2 06:00", "Apr 2 09:00", []string{"Apr 2 06:30", "Apr 2 07:30", "Apr 2 08:30"}},
		"every hour, as the clocks go back":     {"30 * * * *", "Oct 29 05:00", "Oct 29 08:00", []string{"Oct 29 05:30", "Oct 29 06:30", "Oct 29 07:30"}},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, func(r *rig) {
				r.sleepUntil(c.from)
				g := chain("g", mark)
				h := r.host(g)
				r.host(g)
				_, err := h.SetSchedule(r.ctx, runner.Schedule{ID: "s", Graph: "g", Cron: c.cron, Zone: "America/New_York", Thread: "t"})
				r.ok(err)
				r.sleepUntil(c.until)
				r.equal(h.firings("t"), c.want)
			})
		})
	}
}

func TestSchedulesAfterDowntime(t *testing.T) {
	for missed, want := range map[runner.Missed][]string{
		runner.Skip:    {"Jan 1 01:00", "Jan 1 05:00"},
		runner.RunOnce: {"Jan 1 01:00", "Jan 1 04:30", "Jan 1 05:00"},
		runner.RunAll:  {"Jan 1 01:00", "Jan 1 04:30", "Jan 1 04:30", "Jan 1 04:30", "Jan 1 05:00"},
	} {
		virtually(t, func(r *rig) {
			g := chain("g", mark)
			h := r.host(g)
			_, err := h.SetSchedule(r.ctx, runner.Schedule{ID: "s", Graph: "g", Cron: "0 * * * *", Thread: "t", Missed: missed})
			r.ok(err)
			r.sleepUntil("Jan 1 01:30")
			r.ok(h.Shutdown(r.ctx))
			r.sleepUntil("Jan 1 04:30")
			h = r.host(g)
			r.sleepUntil("Jan 1 05:30")
			r.equal(h.firings("t"), want)
		})
	}
}

func TestScheduleMakesAThreadEachTimeUntilItIsDisabled(t *testing.T) {
	virtually(t, func(r *rig) {
		h := r.host(chain("g", mark))
		labels := map[string]string{"kind": "report"}
		schedule := runner.Schedule{ID: "s", Graph: "g", Cron: "*/10 * * * *", Labels: labels, Input: []byte(`{"trail":["hi"]}`)}
		_, err := h.SetSchedule(r.ctx, schedule)
		r.ok(err)
		r.sleepUntil("Jan 1 00:25")
		schedule.Disabled = true
		_, err = h.SetSchedule(r.ctx, schedule)
		r.ok(err)
		r.sleepUntil("Jan 1 01:00")
		threads := h.list(checkpoint.Query{Labels: labels})
		r.equal(len(threads), 2)
		r.equal(h.trail(threads[0]), []string{"hi", "a"})
	})
}

func TestTimerOfDaysFiresOnTimeAcrossAClockChange(t *testing.T) {
	virtually(t, func(r *rig) {
		const nap = 72 * time.Hour
		r.sleepUntil("Mar 31 12:00")
		g := chain("g", sleep(nap), askWithin(time.Hour))
		first, began := r.host(g), time.Now()
		run := first.reaches(first.say("t", "hi"), runner.Sleeping)
		r.ok(first.Shutdown(r.ctx))
		r.sleepUntil("Apr 3 11:00")
		h := r.host(g)
		h.ends(run, runner.Paused)
		r.took(began, nap, 100*time.Millisecond)
		time.Sleep(time.Hour + 100*time.Millisecond)
		r.equal(h.now(run).Status, runner.Done)
		r.equal(h.trail("t"), []string{"hi", "woke", "expired"})
	})
}

func TestCrashedRunGoesOnWithinTenSeconds(t *testing.T) {
	virtually(t, func(r *rig) {
		slow := newLatch()
		g := chain("g", slow.node)
		first, crash := r.mortal(g)
		run := first.say("t", "hi")
		r.receive(slow.entered)
		heir := r.host(g)
		time.Sleep(time.Minute)
		r.equal(len(slow.entered), 0)
		crashed := time.Now()
		crash()
		r.receive(slow.entered)
		r.took(crashed, 0, 10*time.Second)
		close(slow.open)
		heir.finishes(run, "hi", "a")
	})
}

func (r *rig) took(since time.Time, least, slack time.Duration) {
	r.Helper()
	took := time.Since(since)
	if took < least || took > least+slack {
		r.Fatalf("it took %v, want %v and at most %v more", took, least, slack)
	}
}
