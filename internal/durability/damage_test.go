package durability

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/state"
)

// answerSome runs a job of two rounds, and gives that many answers.
func answerSome(t testing.TB, thread *graph.Thread, answers int) []graph.Interrupt {
	t.Helper()
	_, err := thread.Invoke(context.Background(), state.Update{rounds.Write(2)})
	for range answers {
		_, err = thread.Resume(context.Background(), answerTo(wantPause(t, err)[0]))
	}
	return wantPause(t, err)
}

// A specimen is a sound thread, and what may be read from it.
type specimen struct {
	image
	values  map[int64]map[string]json.RawMessage // by checkpoint; 0 for the latest
	history []graph.Checkpoint
	final   state.Snapshot
}

func newSpecimen(t testing.TB, done bool) *specimen {
	store, ctx := checkpoint.NewMemory(), context.Background()
	thread := quiet().thread(t, store, "t")
	if answerSome(t, thread, 5); done {
		_, err := finish(ctx, always(thread), 2)
		must(t, err)
	}
	s := &specimen{dump(t, store, "t"), map[int64]map[string]json.RawMessage{}, history(t, &thread.StoredThread), cleanRun(t, 2)}
	for id := range int64(len(s.history)) + 1 {
		var err error
		s.values[id], err = thread.Values(ctx, id)
		must(t, err)
	}
	return s
}

func (s *specimen) with(change func([]checkpoint.Record) []checkpoint.Record) image {
	im := s.image
	im.Records = change(slices.Clone(im.Records))
	return im
}

// check reads a damaged copy in every way, and resumes it. Each must fail with
// ErrFormat or give the right result. It returns how many failed.
func (s *specimen) check(t testing.TB, what string, im image) (refusals int) {
	t.Helper()
	sound := func(err error) bool {
		t.Helper()
		if err != nil {
			if refusals++; !errors.Is(err, checkpoint.ErrFormat) {
				t.Fatalf("%s: %v is not an ErrFormat", what, err)
			}
		}
		return err == nil
	}
	ctx, store := context.Background(), im.load(t, checkpoint.NewMemory())
	thread := quiet().thread(t, store, "t")
	for id, want := range s.values {
		if got, err := thread.Values(ctx, id); (id == 0 || !errors.Is(err, checkpoint.ErrNotFound)) && sound(err) {
			same(t, fmt.Sprint(what, ": values at ", id), want, got)
		}
	}
	if got, err := thread.State(ctx); sound(err) {
		same(t, what+": the latest checkpoint", s.history[0].ID, got.Checkpoint)
	}
	_, err := thread.Replies(ctx)
	sound(err)
	for _, err := range thread.Journal(ctx, 0, "") {
		sound(err)
	}
	var ids []int64
	for c, err := range thread.History(ctx, 0) {
		if sound(err) {
			ids = append(ids, c.ID)
			readInside(ctx, thread, c, func(err error) {
				if !errors.Is(err, checkpoint.ErrNotFound) {
					sound(err)
				}
			})
		}
	}
	if len(ids) > 0 && ids[0]-ids[len(ids)-1] != int64(len(ids)-1) {
		t.Fatalf("%s: history has a gap, and no error: %v", what, ids)
	}
	if got, err := finish(ctx, always(thread), 2); sound(err) {
		same(t, what+": the final state", s.final, got)
	}
	must(t, thread.Delete(ctx))
	return refusals
}

// readInside reads the steps inside a checkpoint's tasks.
func readInside(ctx context.Context, thread *graph.Thread, c graph.Checkpoint, report func(error)) {
	for _, task := range c.Tasks {
		for _, inner := range task.Inner {
			for step, err := range thread.In(inner.ID).History(ctx, 0) {
				report(err)
				readInside(ctx, thread, step, report)
			}
		}
	}
}

func TestPitfallSecurityAlteredRecords(t *testing.T) {
	t.Parallel()
	s := newSpecimen(t, false)
	same(t, "refusals of a sound thread", 0, s.check(t, "sound", s.image))
	for i, r := range s.Records {
		if strings.HasPrefix(r.Key, record.Claims) {
			continue // Only its presence counts, and its bytes are never read.
		}
		flipped := slices.Clone(r.Value)
		flipped[len(flipped)/2] ^= 0x10
		for how, value := range map[string][]byte{
			"flipped":   flipped,
			"cut short": r.Value[:len(r.Value)-1],
			"one byte":  r.Value[:1],
			"padded":    append(slices.Clone(r.Value), 0),
			"misplaced": s.Records[(i+1)%len(s.Records)].Value,
		} {
			what := fmt.Sprintf("%q %s", r.Key, how)
			if s.check(t, what, s.with(func(all []checkpoint.Record) []checkpoint.Record { all[i].Value = value; return all })) == 0 {
				t.Errorf("%s went unnoticed", what)
			}
		}
	}
}

func TestMissingRecords(t *testing.T) {
	for _, done := range []bool{false, true} {
		s := newSpecimen(t, done)
		for i, r := range s.Records {
			if strings.HasPrefix(r.Key, record.Journals) || strings.HasSuffix(r.Key, "job/charged") {
				continue // nothing else says that a journal entry should exist
			}
			t.Run(fmt.Sprintf("%s %x", s.Status, r.Key), func(t *testing.T) {
				s.check(t, "missing", s.with(func(all []checkpoint.Record) []checkpoint.Record { return slices.Delete(all, i, i+1) }))
			})
		}
		t.Run(fmt.Sprint(s.Status, " all"), func(t *testing.T) {
			s.check(t, "no records", s.with(func([]checkpoint.Record) []checkpoint.Record { return nil }))
		})
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	s := newSpecimen(t, false)
	im := s.with(func(all []checkpoint.Record) []checkpoint.Record {
		for i := range all {
			all[i].Value = append([]byte{record.Version + 1}, all[i].Value[1:]...)
		}
		return all
	})
	onStores(t, func(t *testing.T, store checkpoint.Store) {
		thread := quiet().thread(t, im.load(t, store), "t", graph.WithAbandon())
		_, err := thread.Resume(t.Context())
		wantError(t, err, checkpoint.ErrFormat, fmt.Sprint("version ", record.Version+1), "upgrade")
		_, err = thread.Invoke(t.Context(), nil)
		wantError(t, err, checkpoint.ErrFormat, fmt.Sprint("version ", record.Version+1), "upgrade")
		same(t, "the thread", im, dump(t, store, "t"))
	})
}

// FuzzDamagedThread writes over part of one record's value or key.
func FuzzDamagedThread(f *testing.F) {
	s := newSpecimen(f, false)
	for i := range s.Records {
		f.Add(uint(i), uint(i*7), []byte{0xff, 0}, i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, index, offset uint, patch []byte, moved bool) {
		s.check(t, "patched", s.with(func(all []checkpoint.Record) []checkpoint.Record {
			r := &all[index%uint(len(all))]
			if moved { // a copy, filed under another key of its kind
				key := []byte(r.Key)
				copy(key[1+offset%uint(len(key)-1):], patch)
				return append(all, checkpoint.Record{Key: string(key), Value: r.Value})
			}
			r.Value = slices.Clone(r.Value)
			copy(r.Value[offset%uint(len(r.Value)):], patch)
			return all
		}))
	})
}
