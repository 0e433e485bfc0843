package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/checkpoint"
)

// A write is one call's change. It holds no slice or map of its caller's that may
// change, since a caller can give up while another goroutine sends it.
type write struct {
	kind    kind
	thread  string
	scalars [][]byte   // as in its kind's signature
	lists   [][][]byte // likewise
	isPut   bool       // it needs no function
	renews  bool       // it goes ahead of others
	retry   bool       // an earlier attempt may have taken effect

	// The latest attempt's reply.
	outcome  string
	previous string
	info     checkpoint.Thread
}

// Acquire implements [checkpoint.Store]. It does not wait for the disk. If the
// server crashes before the first commit, that commit may fail with ErrLeaseLost.
func (s *Store) Acquire(ctx context.Context, lease checkpoint.Lease, create bool) (previous string, err error) {
	w := &write{kind: acquireKind, thread: lease.Thread, scalars: [][]byte{bytea(lease.Owner), interval(lease.TTL), boolean(create)}}
	if err := s.submit(ctx, w); err != nil {
		return "", err
	}
	return w.previous, nil
}

// Commit implements [checkpoint.Store].
func (s *Store) Commit(ctx context.Context, lease checkpoint.Lease, batch checkpoint.Batch) error {
	if err := checkpoint.CheckLabels(batch.Labels); err != nil {
		return err
	}
	if err := s.guard.Commit(ctx, s, lease.Thread, batch); err != nil {
		return err
	}
	var ttl, seen []byte
	if batch.Release {
		ttl = interval(0)
	} else if batch.Renew {
		ttl = interval(lease.TTL)
	}
	if batch.Schedule {
		seen = bigint(batch.Seen)
	}
	var keys, values, ends, isNew [][]byte
	for _, op := range batch.Ops {
		keys, values = append(keys, bytea(op.Key)), append(values, op.Value)
		ends, isNew = append(ends, bytea(op.End)), append(isNew, boolean(op.New && op.End == ""))
	}
	return s.submit(ctx, &write{
		kind: commitKind, thread: lease.Thread, isPut: batch.IsPut(), renews: batch.Renew,
		scalars: [][]byte{
			bytea(lease.Owner), bigint(rand.Int64()), bytea(string(batch.Status)), bytea(batch.Graph),
			ttl, labelsJSON(batch.Labels), timestamptz(batch.Due), seen, labelsJSON(batch.IfLabels),
		},
		lists: [][][]byte{keys, values, ends, isNew},
	})
}

// Post implements [checkpoint.Store].
func (s *Store) Post(ctx context.Context, thread string, post checkpoint.Post) (checkpoint.Thread, error) {
	if err := checkpoint.CheckLabels(post.Labels); err != nil {
		return checkpoint.Thread{}, err
	}
	if err := s.guard.Post(ctx, s, thread, post); err != nil {
		return checkpoint.Thread{}, err
	}
	var guard []byte
	if post.Guarded {
		guard = bigint(post.Posts)
	}
	var keys, values [][]byte
	for _, r := range post.Records {
		keys, values = append(keys, bytea(r.Key)), append(values, r.Value)
	}
	w := &write{
		kind: postKind, thread: thread,
		scalars: [][]byte{
			bigint(rand.Int64()), boolean(post.Create), bytea(string(post.Status)), bytea(post.Graph),
			labelsJSON(post.Labels), timestamptz(post.Due), guard,
		},
		lists: [][][]byte{keys, values},
	}
	if err := s.submit(ctx, w); err != nil {
		return checkpoint.Thread{}, err
	}
	return w.info, nil
}

// Delete implements [checkpoint.Store].
func (s *Store) Delete(ctx context.Context, lease checkpoint.Lease) error {
	return s.submit(ctx, &write{kind: deleteKind, thread: lease.Thread, scalars: [][]byte{bytea(lease.Owner)}})
}

// submit makes the write, or returns why not. While its thread is locked it waits
// here, and not on the server, where it would hold a connection that others need.
func (s *Store) submit(ctx context.Context, w *write) error {
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if err := s.attempt(ctx, w); err != nil {
			return err
		}
		if w.outcome != "locked" {
			return refusals[w.outcome]
		}
		if !sleep(ctx, pause) {
			return describe(fmt.Errorf("%w, while another transaction had the thread locked", ctx.Err()))
		}
	}
}

// refusals has the error for each outcome of the functions.
var refusals = map[string]error{
	"ok":      nil,
	"missing": checkpoint.ErrNotFound,
	"busy":    checkpoint.ErrBusy,
	"lost":    checkpoint.ErrLeaseLost,
	"exists":  checkpoint.ErrExists,
	"labels":  fmt.Errorf("%w: the thread would have too many labels; keep at most %d", checkpoint.ErrLabels, checkpoint.MaxLabels),
}

// attempt gets the write an outcome. If its group fails, another write may be to
// blame, so it goes again alone.
func (s *Store) attempt(ctx context.Context, w *write) error {
	if err := ctx.Err(); err != nil {
		return describe(err)
	}
	if !w.isHeavy() {
		err := s.writes.do(ctx, w)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return interrupted(ctx, err)
		}
		w.retry = w.retry || !rolledBack(err)
	}
	return s.do(ctx, func(conn *pgx.Conn, retry bool) error {
		w.retry = w.retry || retry
		return s.send(ctx, conn, []*write{w})
	})
}

func (w *write) urgent() bool { return w.renews }

func (w *write) weight() int {
	const perElement = 256
	weight := 0
	for _, scalar := range w.scalars {
		weight += perElement + len(scalar)
	}
	for _, list := range w.lists {
		for _, element := range list {
			weight += perElement + len(element)
		}
	}
	return weight
}

// isHeavy reports whether the write would hold up a group.
func (w *write) isHeavy() bool { return w.kind == deleteKind || w.weight() > groupWeight/4 }
