package thread

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// A Source is the part of a store that a [Reader] needs.
type Source interface {
	Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error)
}

// A Reader reads one thread's records. It needs no lease.
type Reader struct {
	Source Source
	ID     string

	sawPiece func(record.Digest) // may be nil
}

const (
	// pageSize is how many records Scan reads at a time, after a small first page.
	pageSize = 512
	// maxRanges is the most ranges to ask of a store in one call.
	maxRanges = 256
)

// Read reads ranges as of one moment, and puts large records back together.
func (r Reader) Read(ctx context.Context, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	info, found, err := r.Source.Read(ctx, r.ID, ranges...)
	if err == nil {
		err = r.join(ctx, found)
	}
	return info, found, err
}

// readEach reads any number of ranges whose records never change.
func (r Reader) readEach(ctx context.Context, ranges []checkpoint.Range) (found [][]checkpoint.Record, _ error) {
	for some := range slices.Chunk(ranges, maxRanges) {
		_, more, err := r.Read(ctx, some...)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// join replaces each record that was cut up with its whole.
func (r Reader) join(ctx context.Context, found [][]checkpoint.Record) error {
	var cuts map[*checkpoint.Record]record.Cut
	var pieces map[record.Digest][]byte
	for _, records := range found {
		for i := range records {
			if !record.IsCut(records[i]) {
				continue
			}
			cut, err := record.DecodeCut(records[i])
			if err != nil {
				return err
			}
			set(&cuts, &records[i], cut)
			for _, part := range cut {
				if part.Data == nil {
					set(&pieces, part.Piece, nil)
				}
			}
		}
	}
	if err := r.readPieces(ctx, pieces); err != nil {
		return err
	}
	for rec, cut := range cuts {
		parts := make([][]byte, len(cut))
		for i, part := range cut {
			parts[i] = part.Data
			if part.Data == nil {
				parts[i] = pieces[part.Piece]
			}
		}
		rec.Value = slices.Concat(parts...)
	}
	return nil
}

func (r Reader) readPieces(ctx context.Context, pieces map[record.Digest][]byte) error {
	if len(pieces) == 0 {
		return nil
	}
	digests := slices.Collect(maps.Keys(pieces))
	ranges := make([]checkpoint.Range, len(digests))
	for i, digest := range digests {
		ranges[i] = record.Only(record.PieceKey(digest))
	}
	found, err := r.readEach(ctx, ranges)
	if err != nil {
		return err
	}
	for i, digest := range digests {
		if len(found[i]) == 0 {
			return missing("a part of a large record")
		}
		pieces[digest], err = record.DecodeBlob(found[i][0])
		if err != nil {
			return err
		}
		if r.sawPiece != nil {
			r.sawPiece(digest)
		}
	}
	return nil
}

// missing is the error for a record that another depends on.
func missing(what string) error { return fmt.Errorf("%w: %s is missing", checkpoint.ErrFormat, what) }

// Get reads the record at key, and reports whether there is one.
func (r Reader) Get(ctx context.Context, key string) (checkpoint.Record, bool, error) {
	_, found, err := r.Read(ctx, record.Only(key))
	if err != nil || len(found[0]) == 0 {
		return checkpoint.Record{}, false, err
	}
	return found[0][0], true, nil
}

// Scan calls visit for each record in a range, until it returns false or an error.
func (r Reader) Scan(ctx context.Context, over checkpoint.Range, visit func(checkpoint.Record) (bool, error)) error {
	return scan(over, visit, func(page checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
		return r.Read(ctx, page)
	})
}

func scan(over checkpoint.Range, visit func(checkpoint.Record) (bool, error), read func(checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error)) error {
	for over.Limit = 32; ; over.Limit = min(over.Limit*4, pageSize) {
		_, found, err := read(over)
		if err != nil {
			return err
		}
		for _, rec := range found[0] {
			more, err := visit(rec)
			if !more || err != nil {
				return err
			}
		}
		if len(found[0]) < over.Limit {
			return nil
		}
		last := found[0][over.Limit-1].Key
		if over.Reverse {
			over.To = last
		} else {
			over.From = last + "\x00"
		}
	}
}

// Reply returns how an interrupt was settled, or nil. An answer that is still in
// the inbox counts.
func (r Reader) Reply(ctx context.Context, id string) (*record.Reply, error) {
	_, found, err := r.Read(ctx, record.Only(record.Answers+id), record.Only(record.Replies+id))
	switch {
	case err != nil:
		return nil, err
	case len(found[0]) > 0:
		return record.DecodeAnswer(found[0][0])
	case len(found[1]) > 0:
		return record.DecodeReply(found[1][0])
	}
	return nil, nil
}

// ReplyRanges returns where a thread keeps its replies: those that it has acted on, and
// those in its inbox.
func ReplyRanges() []checkpoint.Range {
	return []checkpoint.Range{record.Under(record.Replies), record.Under(record.Answers)}
}

// Replies returns every reply, those in the inbox too, in no particular order.
func (r Reader) Replies(ctx context.Context) (replies []*record.Reply, _ error) {
	_, found, err := r.Read(ctx, ReplyRanges()...)
	if err != nil {
		return nil, err
	}
	for i, decode := range []func(checkpoint.Record) (*record.Reply, error){record.DecodeReply, record.DecodeAnswer} {
		for _, rec := range found[i] {
			reply, err := decode(rec)
			if err != nil {
				return nil, err
			}
			replies = append(replies, reply)
		}
	}
	return replies, nil
}
