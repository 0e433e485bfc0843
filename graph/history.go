package graph

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"time"

	"github.com/superstep/superstep/internal/codec"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// A Checkpoint is one entry of a thread's history.
type Checkpoint struct {
	ID     int64     `json:"id"`     // counts up from 1
	Parent int64     `json:"parent"` // the one before, or where a fork was taken; 0 if that is [Origin]
	Run    int64     `json:"run"`    // the checkpoint of its run's input; 0 in an inner history
	Kind   string    `json:"kind"`   // "input", "step", "update", "edit" or "fork"
	Step   int       `json:"step"`   // supersteps that the run had finished
	Time   time.Time `json:"time"`
	By     string    `json:"by,omitzero"` // see [By]

	Ran     []string `json:"ran,omitzero"`  // the nodes of the step that led here, each once
	Next    []string `json:"next,omitzero"` // a name for each task that it scheduled
	Changes []Change `json:"changes,omitzero"`

	// Tasks are those that it ended, in merge order. Format 1 did not record them.
	Tasks []TaskLog `json:"tasks,omitzero"`
	// Routes are those that Start's routers chose, in the checkpoint of an input.
	Routes []RouteLog `json:"routes,omitzero"`
	// Sends has what each Send that it scheduled sets. They are the last of Next.
	Sends []map[string]json.RawMessage `json:"sends,omitzero"`
}

// A Change is what a checkpoint did to one channel, after reducing.
type Change struct {
	Channel string `json:"channel"`
	// Path leads to the part of the value that changed, by members and indexes.
	Path []string `json:"path,omitzero"`
	// Op says what was done there with Value:
	//
	//	"set"     it is the new value
	//	"append"  the string or array goes on the end
	//	"splice"  the array takes the place of Drop items at index At
	//	"put"     the object's members are added or replaced
	//	"delete"  the object's keys are removed
	//
	// Each change applies to the result of the one before.
	Op    string          `json:"op"`
	At    int             `json:"at,omitzero"`
	Drop  int             `json:"drop,omitzero"`
	Value json.RawMessage `json:"value"`
}

// A TaskLog is what history keeps of one task. It read the state at the checkpoint
// before, with its Send's values in place.
type TaskLog struct {
	Node string `json:"node"`
	Send int    `json:"send,omitzero"` // its place among the superstep's Sends, from 1
	// Ending is "finished"; "caught" if it took its error route; "given" if an update
	// stood in for it; or "dropped" if its run was abandoned, forked or ended first.
	Ending   string    `json:"ending"`
	Started  time.Time `json:"started,omitzero"` // its first attempt
	Ended    time.Time `json:"ended,omitzero"`   // its last
	Attempts int       `json:"attempts,omitzero"`
	Error    string    `json:"error,omitzero"` // of the last attempt that failed

	// Routes are those that it or its routers chose, after any edges to [Exit] or [InParent].
	// Its plain edges fired too, unless it was caught or dropped.
	Routes []RouteLog `json:"routes,omitzero"`
	Writes []WriteLog `json:"writes,omitzero"`
	Inner  []Inner    `json:"inner,omitzero"`
}

// A RouteLog is a target that a task chose.
type RouteLog struct {
	To    string `json:"to"`
	Sends int    `json:"sends,omitzero"` // 0 for a Goto
}

// A WriteLog is one write by a task. It has no Value where the checkpoint's changes,
// or the steps inside the task, show that.
type WriteLog struct {
	Channel string          `json:"channel"`
	Value   json.RawMessage `json:"value,omitzero"`
	Replace bool            `json:"replace,omitzero"`
}

// Values returns the JSON of each channel that had been written at a checkpoint,
// or at the latest if id is 0.
func (s *StoredThread) Values(ctx context.Context, id int64) (map[string]json.RawMessage, error) {
	for {
		h, at, err := s.locateHistory(ctx, id == 0)
		if err != nil {
			return nil, s.fail(err)
		}
		c, err := at.checkpoint(ctx, id)
		if err != nil {
			return nil, s.fail(err)
		}
		values, err := at.history.Values(ctx, c)
		switch {
		case err == nil && len(values) == 0:
			return map[string]json.RawMessage{}, nil
		case err == nil:
			return jsonByChannel(values), nil
		case id != 0 || !s.overtaken(ctx, h, err):
			return nil, s.fail(err)
		}
	}
}

// locateHistory is locate, but spares reading the head where that is not needed.
func (s *StoredThread) locateHistory(ctx context.Context, withHead bool) (*thread.Head, *location, error) {
	if withHead || len(s.inside) > 0 {
		return s.locate(ctx)
	}
	return nil, &location{history: thread.History{Reader: s.reader()}}, s.check()
}

// History visits the thread's checkpoints, newest first, on every branch. It
// begins below the ID before, or at the latest if that is 0. It reads in pages,
// so stopping early is cheap. For the steps inside a task, see [StoredThread.In].
func (s *StoredThread) History(ctx context.Context, before int64) iter.Seq2[Checkpoint, error] {
	return func(yield func(Checkpoint, error) bool) {
		found := false
		_, at, err := s.locateHistory(ctx, false)
		if err == nil {
			found, err = at.history.Backward(ctx, before, func(c *record.Checkpoint) bool { return yield(checkpointOf(c), nil) })
		}
		if err == nil && !found && before <= 0 {
			_, _, err = s.locate(ctx) // It says whether there never was one, or they are lost.
		}
		if err != nil {
			yield(Checkpoint{}, s.fail(err))
		}
	}
}

var (
	kindNames   = [...]string{record.Input: "input", record.Step: "step", record.Update: "update", record.Edit: "edit", record.Fork: "fork"}
	opNames     = [...]string{codec.Set: "set", codec.Append: "append", codec.Splice: "splice", codec.Put: "put", codec.Delete: "delete"}
	endingNames = [...]string{record.Finished: "finished", record.Caught: "caught", record.Given: "given", record.Dropped: "dropped"}
)

func checkpointOf(c *record.Checkpoint) Checkpoint {
	out := Checkpoint{ID: c.ID, Parent: c.Parent, Run: c.Run, Kind: kindNames[c.Kind], Step: c.Step, Time: thread.TimeOf(c.Time), By: c.By}
	if c.Kind == record.Step || c.Kind == record.Update {
		out.Ran = c.Ran
	}
	for _, t := range c.Tasks {
		out.Next = append(out.Next, t.Node)
		if t.Send {
			out.Sends = append(out.Sends, jsonByChannel(t.Args))
		}
	}
	for _, change := range c.Changes {
		for _, e := range change.Edits {
			text, _ := split(e.Data)
			out.Changes = append(out.Changes, Change{Channel: change.Channel, Path: e.Path, Op: opNames[e.Op], At: e.At, Drop: e.Drop, Value: text})
		}
	}
	for i := range c.Logs {
		log := taskLogOf(&c.Logs[i])
		if log.Node == Start {
			out.Routes = log.Routes
		} else {
			out.Tasks = append(out.Tasks, log)
		}
	}
	return out
}

func taskLogOf(log *record.TaskLog) TaskLog {
	out := TaskLog{Node: log.Node, Send: log.Send, Ending: endingNames[log.Ending], Started: thread.TimeOf(log.Started),
		Ended: thread.TimeOf(log.Ended), Attempts: log.Attempts, Error: log.Failure, Inner: innersOf(log.Inner)}
	for _, r := range log.Routes {
		out.Routes = append(out.Routes, RouteLog(r))
	}
	for _, w := range log.Writes {
		text, _ := split(w.Data)
		out.Writes = append(out.Writes, WriteLog{w.Channel, text, w.Replace})
	}
	return out
}

// resultLogOf shows a finished task whose superstep has not committed.
func resultLogOf(t thread.Surveyed, r *record.Result) TaskLog {
	log := record.TaskLog{Node: t.Node, Send: t.Send, Ending: r.Ending(), Timing: r.Timing, Writes: slices.Clip(r.Writes), Inner: t.Work.InnerLogs()}
	for _, route := range r.Routes {
		log.AddRoute(route.Node, route.Send)
	}
	return taskLogOf(&log)
}
