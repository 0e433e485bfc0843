package postgres

import (
	"bytes"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/superstep/superstep/checkpoint"
)

const (
	// A read that has more ranges, or finds more records in one, would hold up a group.
	groupRanges  = 16
	groupRecords = 256
)

// A read is one call of Read. Like a write, it holds no slice of its caller's.
type read struct {
	thread string
	ranges []checkpoint.Range
	most   int // records to fetch of any range; 0 for all

	// The latest attempt's reply.
	exists bool
	info   checkpoint.Thread
	found  [][]checkpoint.Record
}

func (r *read) urgent() bool { return false }
func (r *read) weight() int  { return 1024 * (1 + len(r.ranges)) }

// limit returns how many records to fetch of a range, and whether that is fewer than it asks for.
func (r *read) limit(of checkpoint.Range) (n int, cut bool) {
	if r.most > 0 && (of.Limit <= 0 || of.Limit > r.most) {
		return r.most, true
	}
	return of.Limit, false
}

// isWhole reports whether no range may have had more records than were fetched.
func (r *read) isWhole() bool {
	for i, records := range r.found {
		if n, cut := r.limit(r.ranges[i]); cut && len(records) == n {
			return false
		}
	}
	return true
}

// Read implements [checkpoint.Store].
func (s *Store) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	r, err := s.read(ctx, thread, slices.Clone(ranges))
	if err != nil {
		return checkpoint.Thread{}, nil, err
	}
	if !r.exists {
		return checkpoint.Thread{}, nil, checkpoint.ErrNotFound
	}
	return r.info, r.found, nil
}

// read tries in a group first. If that fails, or the read turns out to be large, it goes alone.
func (s *Store) read(ctx context.Context, thread string, ranges []checkpoint.Range) (*read, error) {
	if err := ctx.Err(); err != nil {
		return nil, describe(err)
	}
	if len(ranges) <= groupRanges {
		r := &read{thread: thread, ranges: ranges, most: groupRecords}
		err := s.reads.do(ctx, r)
		if err == nil && r.isWhole() {
			return r, nil
		}
		if err != nil && ctx.Err() != nil {
			return nil, interrupted(ctx, err)
		}
	}
	r := &read{thread: thread, ranges: ranges}
	return r, s.do(ctx, func(conn *pgx.Conn, _ bool) error { return s.fetch(ctx, conn, []*read{r}) })
}

// A probe is one look into an index: for a read's thread, or for one of its ranges.
type probe struct {
	*read
	index int // of the range; -1 for the thread
}

func (p probe) arguments() [][]byte {
	if p.index < 0 {
		return [][]byte{bytea(p.thread), nil, nil, nil, nil}
	}
	r := p.ranges[p.index]
	n, _ := p.limit(r)
	return [][]byte{bytea(p.thread), bytea(r.From), bytea(r.To), limit(n), boolean(r.Reverse)}
}

func (p probe) scan(row [][]byte) (err error) {
	if p.index < 0 {
		p.exists = true
		p.info, err = scanThread(row[2:])
		return err
	}
	p.found[p.index] = append(p.found[p.index], checkpoint.Record{Key: string(row[0]), Value: bytes.Clone(row[1])})
	return nil
}

// fetch makes the reads in one statement, and so as of one moment.
func (s *Store) fetch(ctx context.Context, conn *pgx.Conn, group []*read) error {
	var probes []probe
	for _, r := range group {
		r.exists, r.found = false, make([][]checkpoint.Record, len(r.ranges))
		for i := -1; i < len(r.ranges); i++ {
			probes = append(probes, probe{r, i})
		}
	}
	q := s.readQuery(probes)
	q.visit = func(row [][]byte) error { return probes[scanBigint(row[0])-1].scan(row[1:]) }
	return s.exchange(ctx, conn, query{sql: noSorting}, q)
}

func (s *Store) readQuery(probes []probe) query {
	types := []uint32{byteaOID, byteaOID, byteaOID, bigintOID, boolOID}
	return query{sql: s.sql.read, args: columns(types, probes, probe.arguments)}
}

// snapshot makes the queries run as of one moment, under the settings.
func snapshot(settings string, queries ...query) []query {
	all := []query{{sql: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`}, {sql: settings}}
	return append(append(all, queries...), query{sql: `COMMIT`})
}
