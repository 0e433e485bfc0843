package graph

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
	"github.com/superstep/superstep/internal/thread"
)

// In returns a handle on the steps of a subgraph or called graph, running or finished.
// Its Summary, Values, History and Fork concern that graph, whose checkpoints count up
// from 1.
//
// An element of the path is a node's name, which stands for its visit that is under
// way, or else its latest. Where that has several graphs, as Sends do, give the ID of
// an [Inner] instead. An ID needs no path before it.
func (s *StoredThread) In(path ...string) *StoredThread {
	c := *s
	c.inside = added(s.inside, path...)
	return &c
}

// An Inner is the history of a task's subgraph, or of a graph that the task called.
type Inner struct {
	ID     string `json:"id"` // for [StoredThread.In]
	Called bool   `json:"called,omitzero"`
	Graph  string `json:"graph,omitzero"` // the name of a called graph
}

// A Level is one graph on the way down from a thread's own to an [Inner].
type Level struct {
	Inner
	Node string `json:"node"` // of the graph around it
}

// Subgraph returns the graph that was given to [Builder.AddSubgraph] under that name,
// or nil. Its [Graph.ParseUpdate] reads updates for [Thread.In].
func (g *Graph) Subgraph(node string) *Graph {
	n := g.prog.node(node)
	if n == nil {
		return nil
	}
	return n.sub
}

const innerIDLength = 48

func innerID(history string) string { return hex.EncodeToString([]byte(history)) }

func innersOf(logs []record.InnerLog) (inners []Inner) {
	for _, log := range logs {
		inners = append(inners, Inner{innerID(log.History), log.Called, log.Graph})
	}
	return inners
}

// A location is the graph that a handle stands for.
type location struct {
	history thread.History
	last    *record.Checkpoint
	work    *thread.Work     // nil if the superstep around it has committed
	headers []*record.Header // of it and of the graphs around it, outermost first
}

func (l *location) path() (nodes []string) {
	for _, h := range l.headers {
		nodes = append(nodes, h.Node)
	}
	return nodes
}

func (l *location) levels() (levels []Level) {
	for i, h := range l.headers {
		name := l.history.Name
		if i+1 < len(l.headers) {
			name = l.headers[i+1].Outer
		}
		level := Level{Inner: Inner{ID: innerID(name)}, Node: h.Node}
		if h.Call != nil {
			level.Called, level.Graph = true, h.Call.Graph
		}
		levels = append(levels, level)
	}
	return levels
}

// checkpoint reads one checkpoint, or the latest if id is 0.
func (l *location) checkpoint(ctx context.Context, id int64) (*record.Checkpoint, error) {
	switch {
	case id == 0:
		return l.last, nil
	case id == Origin && l.history.Name == "":
		return &record.Checkpoint{Whole: true}, nil
	}
	return l.history.At(ctx, id)
}

// locate reads the thread's head, and finds the handle's graph.
func (s *StoredThread) locate(ctx context.Context) (*thread.Head, *location, error) {
	if err := s.check(); err != nil {
		return nil, nil, err
	}
	h, err := thread.Load(ctx, s.reader())
	if err != nil {
		return nil, nil, err
	}
	at, err := s.locateIn(ctx, s.reader(), h)
	return h, at, err
}

// overtaken reports whether err came of the thread moving on from h, and being pruned,
// while it was being read.
func (s *StoredThread) overtaken(ctx context.Context, h *thread.Head, err error) bool {
	if !errors.Is(err, checkpoint.ErrNotFound) && !errors.Is(err, checkpoint.ErrFormat) {
		return false
	}
	now, err := thread.Load(ctx, s.reader())
	return err == nil && now.Root.Last.ID != h.Root.Last.ID
}

func (s *StoredThread) locateIn(ctx context.Context, r thread.Reader, h *thread.Head) (*location, error) {
	at := &location{history: thread.History{Reader: r}, last: h.Root.Last, work: h.Root}
	for _, element := range s.inside {
		name, err := at.find(ctx, element, s.formerNames)
		if err != nil {
			return nil, err
		}
		at = &location{history: thread.History{Reader: r, Name: name}, work: h.Find(name)}
		if at.work != nil {
			at.last = at.work.Last
			continue
		}
		at.last, err = at.history.At(ctx, 0)
		if err != nil {
			return nil, fmt.Errorf("in %q: %w", element, err)
		}
	}
	for name := at.history.Name; name != ""; name = at.headers[0].Outer {
		if header := h.Format1Header(name); header != nil {
			at.headers = slices.Insert(at.headers, 0, header)
			continue
		}
		first, err := thread.History{Reader: r, Name: name}.At(ctx, 1)
		if err != nil {
			return nil, err
		}
		if first.Header == nil || len(at.headers) > 2*maxDepth {
			return nil, fmt.Errorf("%w: a subgraph's first step is out of place", checkpoint.ErrFormat)
		}
		at.headers = slices.Insert(at.headers, 0, first.Header)
	}
	return at, nil
}

// find returns the name of the history that an element of a path stands for.
func (l *location) find(ctx context.Context, element string, formerNames map[string][]string) (string, error) {
	if name, err := hex.DecodeString(element); err == nil && len(element) == innerIDLength {
		return string(name), nil
	}
	var found []record.InnerLog
	names := added(formerNames[element], element)
	for i := 0; l.work != nil && i < len(l.last.Tasks); i++ {
		if w := l.work.Tasks[l.last.Tasks[i].ID]; w != nil && slices.Contains(names, l.last.Tasks[i].Node) {
			found = append(found, w.InnerLogs()...)
			if w.Format1 != nil {
				found = append(found, record.InnerLog{History: w.History()})
			}
		}
	}
	if len(found) == 0 {
		_, err := l.history.Backward(ctx, 0, func(c *record.Checkpoint) bool {
			for _, log := range c.Logs {
				if slices.Contains(names, log.Node) {
					found = append(found, log.Inner...)
				}
			}
			return len(found) == 0
		})
		if err != nil {
			return "", err
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("node %q has no stored steps inside it: %w", element, checkpoint.ErrNotFound)
	case 1:
		return found[0].History, nil
	}
	return "", fmt.Errorf("%w: node %q has %d graphs inside it; give In the ID of one, from a task's Inner", ErrInvalid, element, len(found))
}
