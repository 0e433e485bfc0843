package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
)

// The runner keeps its records among the thread's own, as JSON. Anyone may post the new
// ones. Only the lease's holder changes or removes one.
const (
	eventPrefix    = record.Hosted + "e" // + the position of the last: a list of events
	keyPrefix      = record.Hosted + "k" // + the digest of a request's key: its post's number
	ledgerKey      = record.Hosted + "l"
	requestPrefix  = record.Hosted + "q" // + run ID
	runPrefix      = record.Hosted + "r" // + run ID
	schedulePrefix = record.Hosted + "s" // + schedule ID
	tokenPrefix    = record.Hosted + "t" // + the number of a post
	tombstoneKey   = record.Hosted + "x" // the thread is to be deleted
)

func runKey(id int64) string     { return record.Numbered(runPrefix, id) }
func requestKey(id int64) string { return record.Numbered(requestPrefix, id) }
func orderKey(n int64) string    { return record.Numbered(record.Orders, n) }

func idempotencyKey(kind, key string) string {
	digest := record.Sum(0, kind, key)
	return keyPrefix + string(digest[:])
}

// An order is an entry of a thread's queue. It is small, since the whole queue is read
// to decide what is next.
type order struct {
	Number    int64 `json:"number"`          // of its post, which is also the ID of its run
	Cancel    int64 `json:"cancel,omitzero"` // if set, it submits nothing, and cancels that run
	Resume    bool  `json:"resume,omitzero"`
	Interrupt bool  `json:"interrupt,omitzero"`
	Answers   bool  `json:"answers,omitzero"` // it is a Resume that came with some
}

func (o order) submits() bool { return o.Cancel == 0 }

// A storedRequest is what a queued run has yet to do.
type storedRequest struct {
	Run    Run                        `json:"run"`
	Input  json.RawMessage            `json:"input,omitzero"`
	From   int64                      `json:"from,omitzero"`
	IfAt   int64                      `json:"if_at,omitzero"`
	Limits map[string]json.RawMessage `json:"limits,omitzero"`
	// Adopts is set if no person asked for it: it takes up a run that Invoke began.
	Adopts bool `json:"adopts,omitzero"`
	// KeepBreakpoints is set if whoever asked cannot have seen those that it will find.
	KeepBreakpoints bool `json:"keep_breakpoints,omitzero"`
}

// checkAt fails if the request is for another checkpoint than the thread's latest.
func (req *storedRequest) checkAt(latest int64) error {
	if req.IfAt == 0 || req.IfAt == latest {
		return nil
	}
	return fmt.Errorf("%w: its latest checkpoint is %d, not %d; look at it again", graph.ErrMovedOn, latest, req.IfAt)
}

// A ledger is how a thread stands with its runner.
type ledger struct {
	Run   Run   `json:"run,omitzero"`   // the latest to have started
	Input int64 `json:"input,omitzero"` // the checkpoint of the input that it works on

	Position int64 `json:"position,omitzero"` // of the last event, when the thread was last let go
	Kept     int64 `json:"kept,omitzero"`     // the events up to here go when the next input starts

	// Working is set while a process works on the run. So whoever finds it set knows that
	// the process died. Crashes counts those deaths since a task last finished.
	Working bool `json:"working,omitzero"`
	Crashes int  `json:"crashes,omitzero"`
	// From is the checkpoint at which the work began. A later one shows that a task
	// finished, even if the process died before it could clear Crashes.
	From int64 `json:"from,omitzero"`
}

func put(key string, value any) checkpoint.Op {
	data, err := codec.Marshal(value)
	if err != nil { // Every record is plain data, whose raw JSON has been checked.
		panic(err)
	}
	return record.PutBlob(key, data)
}

func posted(key string, value any) checkpoint.Record { return record.Posted(put(key, value)) }

func remove(key string) checkpoint.Op { return record.Delete(record.Only(key)) }

// first returns the range of the first record whose key starts with prefix.
func first(prefix string) checkpoint.Range {
	r := record.Under(prefix)
	r.Limit = 1
	return r
}

func decode[T any](rec checkpoint.Record) (value T, _ error) {
	data, err := record.DecodeBlob(rec)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, record.Damaged(rec.Key, err.Error())
	}
	return value, nil
}

func decodeAll[T any](records []checkpoint.Record) ([]T, error) {
	values := make([]T, len(records))
	for i, rec := range records {
		var err error
		values[i], err = decode[T](rec)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// decodeQueue reads a ledger, if there is one, and the orders.
func decodeQueue(ledgers, orders []checkpoint.Record) (l ledger, queue []order, err error) {
	if len(ledgers) > 0 {
		l, err = decode[ledger](ledgers[0])
	}
	if err == nil {
		queue, err = decodeAll[order](orders)
	}
	return l, queue, err
}

// read reads a thread's records, having checked its ID.
func (r *Runner) read(ctx context.Context, id string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	if err := checkID(id); err != nil {
		return checkpoint.Thread{}, nil, err
	}
	info, found, err := r.store.Read(ctx, id, ranges...)
	return info, found, about(id, err)
}

// checkJSON refuses text that a record could not hold.
func checkJSON(what string, text []byte) error {
	if text == nil || codec.Embeddable(text) {
		return nil
	}
	return fmt.Errorf("%w: %s must be JSON, nested at most %d deep", graph.ErrInvalid, what, codec.EmbeddableDepth)
}

func checkID(id string) error {
	switch {
	case id == "" || len(id) > checkpoint.MaxThreadID || !utf8.ValidString(id) || strings.Contains(id, "\x00"):
		return fmt.Errorf("%w: a thread's ID must be text of 1 to %d bytes with no NUL, not %.40q", graph.ErrInvalid, checkpoint.MaxThreadID, id)
	case strings.HasPrefix(id, scheduleThread):
		return fmt.Errorf("%w: thread IDs that start with %q are the runner's own", graph.ErrInvalid, scheduleThread)
	}
	return nil
}
