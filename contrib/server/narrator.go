package server

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/contrib/server/internal/wire"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/runner"
)

// A place is where in a run something happened.
type place struct {
	graph []string // the namespace of the graph: "node:TASK" for each level
	task  []string // that of the task, which is one longer
	node  string
	step  int
}

// An audience puts what a [narrator] tells it in one of the two streaming protocols.
type audience interface {
	runStarted(run runner.Run, s settings)
	runEnded(run runner.Run)
	taskStarted(at place)
	taskEnded(at place, failed bool)
	// wantsValues spares the narrator from reading values that would not be sent.
	wantsValues(at place) bool
	values(at place, checkpoint int64, shown values) error
	update(at place, shown values)
	custom(at place, data json.RawMessage)

	// replyStarted begins a message, or begins it again if what was sent of it is void.
	replyStarted(at place, id string, again bool)
	// replyGrew gives a piece of a reply, and sofar, which includes it.
	replyGrew(at place, p piece, sofar *reply)
	replyEnded(at place, whole agent.Message, sent *reply)
	message(at place, m wire.Message)
}

// A narrator turns a runner's events into what clients may be told of them. It must
// hear a run from its start, even for a client that joins later.
type narrator struct {
	ctx       context.Context
	assistant *assistant
	audience  audience

	run      runner.Run
	stretch  string               // names this stretch of the run, within which tasks are numbered
	tasks    map[int][]string     // the namespace of each task under way
	steps    map[int]runner.Event // the latest StepStart of each graph, by parent task
	opened   map[int]bool         // the graphs, by parent task, whose first values have been told
	last     values               // the root's latest
	replies  map[string]*reply
	told     map[string]bool // messages, by ID
	names    wire.CallNames
	midReply bool // the run resumes a turn that the client is showing
}

func (n *narrator) hear(e runner.Event) error {
	if e.Kind == runner.RunStart {
		n.begin(e)
	}
	if e.Kind == graph.RunEnd && e.RunID != n.run.ID {
		// A run that ends without working is news only if it never began, and no other
		// has the audience's attention. To clients, one that had paused was over already.
		if n.run.ID == 0 && e.Run.Started.IsZero() {
			n.audience.runEnded(*e.Run)
		}
		return nil
	}
	if e.RunID != n.run.ID { // its start is no longer kept
		return nil
	}
	at := place{graph: n.tasks[e.Parent], node: e.Node, step: e.Step}
	if e.Node != "" {
		at.task = n.namespaceOf(e)
	}
	switch e.Kind {
	case graph.StepStart:
		n.steps[e.Parent] = e
		first := !n.opened[e.Parent]
		n.opened[e.Parent] = true
		// A step begins without the turn so far, which would vanish from the page.
		if first && !n.midReply {
			at.step--
			return n.tellValues(at, e)
		}
	case graph.StepEnd:
		return n.tellValues(at, e)
	case graph.TaskStart:
		n.audience.taskStarted(at)
	case graph.TaskEnd:
		return n.endTask(at, e)
	case graph.Custom:
		n.hearData(at, e)
	case graph.RunEnd:
		return n.end(at, e)
	}
	return nil
}

func (n *narrator) reset(e runner.Event) {
	n.stretch = strconv.FormatInt(e.Position, 10)
	n.tasks, n.steps, n.opened = map[int][]string{}, map[int]runner.Event{}, map[int]bool{}
	if n.run.ID != e.RunID {
		n.replies, n.told, n.names, n.last = map[string]*reply{}, map[string]bool{}, wire.CallNames{}, nil
	}
}

func (n *narrator) begin(e runner.Event) {
	again := n.run.ID == e.RunID
	n.reset(e)
	n.run = *e.Run
	s := settingsOf(n.run.Settings)
	chats := slices.ContainsFunc(slices.Collect(maps.Keys(n.assistant.outputs)), n.assistant.outputs.isConversation)
	n.midReply = chats && (again || len(s.Answered) > 0)
	n.audience.runStarted(n.run, s)
}

func (n *narrator) end(at place, e runner.Event) error {
	if !isOver(*e.Run) {
		return nil
	}
	// A run that stops within a step leaves values that no step's end has told.
	if e.Run.Checkpoint != 0 && (e.Run.Status != runner.Done || !n.opened[0]) {
		if err := n.tellValues(at, e); err != nil {
			return err
		}
	}
	n.audience.runEnded(*e.Run)
	// A stream may now be idle for long, and should hold no conversation meanwhile.
	*n = narrator{ctx: n.ctx, assistant: n.assistant, audience: n.audience}
	return nil
}

func (n *narrator) namespaceOf(e runner.Event) []string {
	namespace, known := n.tasks[e.Task]
	if !known {
		// A namespace goes into an event's name, where these would start a level or a line.
		name := strings.Map(func(r rune) rune {
			if r == '|' || r == ':' || unicode.IsControl(r) {
				return '_'
			}
			return r
		}, e.Node)
		namespace = append(slices.Clip(n.tasks[e.Parent]), name+":"+n.taskID(e))
		n.tasks[e.Task] = namespace
	}
	return namespace
}

// taskID gives a node's only task in a step the ID that it has in the thread's state, and
// keeps when it is resumed. Clients would otherwise draw its subgraph twice. Events do
// not say which of several Sends a task is, so those are named afresh in each stretch.
func (n *narrator) taskID(e runner.Event) string {
	step := n.steps[e.Parent]
	at := slices.Index(step.Nodes, e.Node)
	if at < 0 || slices.Contains(step.Nodes[at+1:], e.Node) || step.Checkpoint == 0 || step.Step != e.Step || step.Inner != e.Inner {
		return wire.TaskID(n.stretch, e.Task)
	}
	return taskID(step.Inner+wire.CheckpointID(n.run.Thread, step.Checkpoint), e.Node, 0)
}

// isShared reports whether the graph at path has any output. A called graph has none.
func (n *narrator) isShared(path []string) bool {
	for name := range n.assistant.outputs {
		if n.assistant.shows(path, name) {
			return true
		}
	}
	return len(path) == 0
}

func (n *narrator) tellValues(at place, e runner.Event) error {
	if !n.audience.wantsValues(at) || !n.isShared(e.Path) {
		return nil
	}
	snapshot, err := e.Values(n.ctx)
	if err != nil {
		return err
	}
	shown, err := n.assistant.showValues(e.Path, snapshot)
	if err != nil {
		return err
	}
	if e.Kind == graph.RunEnd && n.last != nil && maps.EqualFunc(shown, n.last, slices.Equal) {
		return nil
	}
	if len(e.Path) == 0 {
		n.last = shown
	}
	return n.audience.values(at, e.Checkpoint, shown)
}

func (n *narrator) endTask(at place, e runner.Event) error {
	if e.Finished && n.isShared(e.Path) {
		shown, added, err := n.assistant.showUpdate(e.Path, e.Update, n.names)
		if err != nil {
			return err
		}
		for _, m := range added {
			// An agent's update repeats the messages that it told before a pause.
			if m.Stamp == nil || !m.Time.Before(n.run.Created) {
				n.tellMessage(at, m)
			}
		}
		n.audience.update(at, shown)
	}
	n.audience.taskEnded(at, !e.Finished)
	delete(n.tasks, e.Task)
	delete(n.steps, e.Task)
	delete(n.opened, e.Task)
	return nil
}

// isFromLibrary reports whether an event is one of those that this library emits for the
// program, which hold prompts, costs and hidden calls.
func isFromLibrary(e runner.Event) bool {
	folder, inLibrary := strings.CutPrefix(e.DataPackage, libraryPath)
	top, _, _ := strings.Cut(folder, "/")
	return inLibrary && slices.Contains([]string{"agent", "budget", "graph", "hitl", "runner", "yamlgraph"}, top)
}

var libraryPath = strings.TrimSuffix(reflect.TypeFor[graph.Event]().PkgPath(), "graph")

func (n *narrator) hearData(at place, e runner.Event) {
	if !isFromLibrary(e) {
		n.audience.custom(at, e.Data)
		return
	}
	if d, ok := runner.DataOf[agent.TokenEvent](e); ok && n.isHeard(e, d.Source) {
		n.grow(at, d.MessageID, piece{text: d.Text})
	} else if d, ok := runner.DataOf[agent.ReasoningEvent](e); ok && n.isHeard(e, d.Source) {
		n.grow(at, d.MessageID, piece{reasoning: d.Text})
	} else if d, ok := runner.DataOf[agent.ArgumentsEvent](e); ok && n.isHeard(e, d.Source) {
		n.grow(at, d.MessageID, piece{call: &d.Piece})
	} else if d, ok := runner.DataOf[agent.StartEvent](e); ok && n.isHeard(e, d.Source) {
		n.startReply(at, d.MessageID)
	} else if d, ok := runner.DataOf[agent.ReplyEvent](e); ok && n.isHeard(e, d.Source) {
		d.Reply.Message.ID, d.Reply.Message.Role = d.MessageID, agent.RoleAssistant
		n.tellMessage(at, d.Reply.Message)
	} else if d, ok := runner.DataOf[agent.MessageEvent](e); ok && n.isHeard(e, d.Source) {
		n.tellMessage(at, d.Message)
	} else if d, ok := runner.DataOf[hitl.Event](e); ok {
		n.names[d.Record.ID] = d.Record.Name
	}
}

// isHeard reports whether an agent is speaking in a conversation that is an output.
// One that works for a tool, or under another key, is thinking to itself.
func (n *narrator) isHeard(e runner.Event, source agent.Source) bool {
	return source.CallKey == "" && n.assistant.outputs.isConversation(source.Key) && n.assistant.shows(e.Path, source.Key)
}
