package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
)

// A stream is a response that is written as it happens.
type stream func(http.ResponseWriter)

const (
	// frameInterval is the least time between two frames, however fast the run is.
	frameInterval = 80 * time.Millisecond
	// streamLife has the browser connect again, and so be authorised again.
	streamLife = 5 * time.Minute
)

// A frame is what only a run's events can tell, since the store does not hold it yet.
type frame struct {
	Tasks  []liveTask `json:"tasks"`           // all that have started, and have not finished or paused
	Pieces []piece    `json:"pieces,omitzero"` // since the last frame
	Notes  []liveNote `json:"notes,omitzero"`
	// Stored counts the events after which the store holds something new.
	Stored int `json:"stored"`
}

type liveTask struct {
	In      string    `json:"in,omitzero"`
	Path    []string  `json:"path,omitzero"`
	Node    string    `json:"node"`
	Attempt int       `json:"attempt"`
	Since   time.Time `json:"since"`
	// Error is that of the attempt before. Failed means that the next has not begun.
	Error  string `json:"error,omitzero"`
	Failed bool   `json:"failed,omitzero"`
}

// A liveNote says why a node could not run ahead.
type liveNote struct {
	Path []string `json:"path,omitzero"`
	Node string   `json:"node"`
	Note string   `json:"note"`
}

// A piece is more of a model's reply.
type piece struct {
	agent.Source
	Fresh     bool   `json:"fresh,omitzero"` // what came before under its ID is void
	Text      string `json:"text,omitzero"`
	Reasoning string `json:"reasoning,omitzero"`
}

// A liveRun folds events into frames. One goroutine adds while another takes.
type liveRun struct {
	mu      sync.Mutex
	tasks   map[int]liveTask
	replies map[string]*partialReply // by message, until they are stored
	notes   map[string]liveNote      // the latest of each node
	stored  int
	changed bool
}

// A partialReply is what has come of a reply since the last frame.
type partialReply struct {
	source          agent.Source
	fresh           bool
	text, reasoning strings.Builder
}

func newLiveRun() *liveRun {
	return &liveRun{tasks: map[int]liveTask{}, replies: map[string]*partialReply{}, notes: map[string]liveNote{}, changed: true}
}

func (l *liveRun) add(e runner.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed = true
	if e.Note != "" {
		l.notes[keyOf(e.Path, e.Node)] = liveNote{e.Path, e.Node, e.Note}
	}
	switch e.Kind {
	case graph.Custom:
		l.addData(e)
		return
	case graph.TaskStart:
		l.tasks[e.Task] = liveTask{In: e.Inner, Path: e.Path, Node: e.Node, Attempt: e.Attempt, Since: e.Time, Error: l.tasks[e.Task].Error}
	case graph.TaskEnd, graph.TaskPause:
		t := l.tasks[e.Task]
		delete(l.tasks, e.Task)
		if e.Error != nil && !e.Finished {
			t.Error, t.Failed = e.Error.Message, true
			l.tasks[e.Task] = t
		}
	case runner.RunStart, graph.RunEnd:
		clear(l.tasks)
		clear(l.replies)
	}
	l.stored++
}

func (l *liveRun) addData(e runner.Event) {
	reply := func(s agent.Source) *partialReply {
		if l.replies[s.MessageID] == nil {
			l.replies[s.MessageID] = &partialReply{source: s}
		}
		return l.replies[s.MessageID]
	}
	if token, ok := runner.DataOf[agent.TokenEvent](e); ok {
		reply(token.Source).text.WriteString(token.Text)
	} else if thought, ok := runner.DataOf[agent.ReasoningEvent](e); ok {
		reply(thought.Source).reasoning.WriteString(thought.Text)
	} else if start, ok := runner.DataOf[agent.StartEvent](e); ok {
		l.replies[start.MessageID] = &partialReply{source: start.Source, fresh: true}
	} else if end, ok := runner.DataOf[agent.ReplyEvent](e); ok {
		delete(l.replies, end.MessageID)
		l.stored++
	} else if _, ok := runner.DataOf[agent.MessageEvent](e); ok {
		l.stored++
	}
}

// take returns a frame, or nil if nothing has happened since the last.
func (l *liveRun) take() *frame {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.changed {
		return nil
	}
	f := &frame{Tasks: []liveTask{}, Notes: slices.Collect(maps.Values(l.notes)), Stored: l.stored}
	for _, serial := range slices.Sorted(maps.Keys(l.tasks)) {
		f.Tasks = append(f.Tasks, l.tasks[serial])
	}
	for _, r := range l.replies {
		f.Pieces = append(f.Pieces, piece{r.source, r.fresh, r.text.String(), r.reasoning.String()})
	}
	clear(l.replies)
	l.changed = false
	return f
}

// getLive streams a run's frames as server-sent events, until it ends or pauses.
func (rv *runViewer) getLive(r *request) (stream, error) {
	t, id, err := r.run()
	if err != nil {
		return nil, err
	}
	if _, err := rv.runner.Run(r.Context(), t.ID(), id); err != nil {
		return nil, err
	}
	return func(w http.ResponseWriter) {
		ctx, cancel := context.WithTimeout(r.Context(), streamLife)
		defer cancel()
		defer context.AfterFunc(rv.open, cancel)()
		live, ended := newLiveRun(), make(chan struct{})
		go func() {
			defer close(ended)
			for e, err := range rv.runner.Join(ctx, t.ID(), id, 0) {
				if err == nil { // After an error the stream ends, and the page asks again.
					live.add(e)
				}
			}
		}()
		sendFrames(w, live, ended)
	}, nil
}

func sendFrames(w http.ResponseWriter, live *liveRun, ended <-chan struct{}) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	tick := time.NewTicker(frameInterval)
	defer tick.Stop()
	for last := false; !last; {
		select {
		case <-tick.C:
		case <-ended:
			last = true
		}
		f := live.take()
		if f == nil {
			continue
		}
		// A frame is plain data, and a client that has gone ends the request's context.
		data, _ := json.Marshal(f)
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
}
