package thread

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// Work is what has been recorded in a superstep that has not committed. It is a
// tree. The root holds the work of the run's tasks. A subgraph's task holds that of
// its own tasks, and any task holds that of the graphs which it has called.
//
// Only a [Thread] changes it, under its lock. Others may read a part of the tree
// while none of that part's tasks is running.
type Work struct {
	Key    string
	Parent *Work

	// These are a task's.
	Result   *record.Result
	Note     *record.Note
	Answered map[string]bool // which of the Note's interrupts have a reply
	Drafts   []*Draft
	Early    *record.Early
	entries  map[string][]byte
	memos    map[string]any

	// These are a graph's: the root's, a subgraph's task's, or a call's.
	Call    *record.Call
	Last    *record.Checkpoint // nil until it has begun
	Breaks  *record.Breaks
	Drafted bool                  // one of its tasks has stored a draft
	Format1 []*record.Format1Step // in place of a history, until it is next entered
	// Decoded is the state at Last as Go values, kept here for package persist.
	Decoded any
	loaded  []*record.Checkpoint // an inner history, if it was read along with the tree
	cursor  int64

	Tasks map[record.Digest]*Work
	size  int // about how many bytes its entries, drafts and history take
}

// A Draft is a [record.Draft], with a place for package graph to keep it as Go values.
type Draft struct {
	record.Draft
	Decoded any
}

// What follows a Work's key.
const (
	callTag      = "c"
	answeredTag  = "d" // + interrupt ID
	entryTag     = "e" // + key
	earlyTag     = "f"
	secretTag    = "k" // at the root
	linkTag      = "l"
	cursorTag    = "n"
	safeguardTag = "o" // at the root
	noteTag      = "q"
	resultTag    = "r"
	format1Tag   = "s" // + step
	taskTag      = "t" // + ID; alone, the Breaks
	draftTag     = "w" // + number
	deepTag      = "x" // + the digest of its parent's key + ID
)

const (
	idSize    = len(record.Digest{})
	levelSize = len(taskTag) + idSize
	// Keys nest, so that one range holds a whole subtree. But a key's length is
	// limited, so those below this depth lie side by side, and name their parents.
	nestedSize = len(record.Pending) + 48*levelSize
	deepSize   = nestedSize + len(deepTag) + 2*idSize
)

// ChildKey returns the key of the work that has the given ID under parent.
func ChildKey(parent string, id record.Digest) string {
	if len(parent) < nestedSize {
		return parent + taskTag + string(id[:])
	}
	link := record.Sum(0, parent)
	return parent[:nestedSize] + deepTag + string(link[:]) + string(id[:])
}

// ID returns the ID that w has under its parent.
func (w *Work) ID() record.Digest { return record.Digest([]byte(w.Key[len(w.Key)-idSize:])) }

// History returns the name of w's inner history, or "" at the root. It starts with
// the ID of the outermost task, so that one range holds all that lies inside that.
func (w *Work) History() string {
	if w.Parent == nil {
		return ""
	}
	own := record.Sum(0, w.Key)
	return w.Key[len(record.Pending)+len(taskTag):][:idSize] + string(own[:8])
}

// Outer returns the work of the graph in which w's task runs.
func (w *Work) Outer() *Work {
	if w.Call != nil {
		return w.Parent.Parent
	}
	return w.Parent
}

// Blocked reports whether running w's task would only pause it again.
func (w *Work) Blocked() bool { return w.Note != nil && w.Note.Waiting && len(w.Answered) == 0 }

// HasProgress reports whether dropping w would lose work that has finished.
func (w *Work) HasProgress() (found bool) {
	w.Each(func(w *Work) {
		found = found || w.Result != nil || len(w.entries) > 0 || w.Last != nil && w.Last.Step > 0
	})
	return found
}

// HasDrafts reports whether one of the graph's tasks has a draft, itself or inside.
func (w *Work) HasDrafts() bool {
	for _, task := range w.Tasks {
		if len(task.Drafts) > 0 || task.Drafted {
			return true
		}
	}
	return false
}

// Each visits w and all that lies under it.
func (w *Work) Each(visit func(*Work)) {
	visit(w)
	for _, child := range w.Tasks {
		child.Each(visit)
	}
}

// Calls returns the work of the graphs that w's task has called, in a fixed order.
func (w *Work) Calls() (calls []*Work) {
	for _, child := range w.Tasks {
		if child.Call != nil {
			calls = append(calls, child)
		}
	}
	slices.SortFunc(calls, func(a, b *Work) int { return strings.Compare(a.Key, b.Key) })
	return calls
}

// FinishedEarly returns the work of the tasks that have finished before their superstep
// was planned, by superstep and then in a fixed order.
func (w *Work) FinishedEarly() []*Work {
	ahead := maps.Clone(w.Tasks)
	for _, scheduled := range w.Last.Tasks {
		delete(ahead, scheduled.ID)
	}
	maps.DeleteFunc(ahead, func(_ record.Digest, task *Work) bool { return task.Early == nil || task.Result == nil })
	return slices.SortedFunc(maps.Values(ahead), func(a, b *Work) int {
		return cmp.Or(cmp.Compare(a.Early.Step, b.Early.Step), strings.Compare(a.Early.Node, b.Early.Node), strings.Compare(a.Key, b.Key))
	})
}

// InnerLogs points to the histories that lie directly inside w's task.
func (w *Work) InnerLogs() (logs []record.InnerLog) {
	if w.cursor > 0 {
		logs = append(logs, record.InnerLog{History: w.History()})
	}
	for _, call := range w.Calls() {
		if call.cursor > 0 {
			logs = append(logs, record.InnerLog{History: call.History(), Graph: call.Call.Graph, Called: true})
		}
	}
	return logs
}

func (w *Work) child(id record.Digest) *Work {
	child := w.Tasks[id]
	if child == nil {
		child = &Work{Key: ChildKey(w.Key, id), Parent: w}
		set(&w.Tasks, id, child)
	}
	return child
}

// set sets a key of a map that may be nil.
func set[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// decodeTree fills h from every record under [record.Pending], in key order.
func (h *Head) decodeTree(records []checkpoint.Record) error {
	deep := map[string]*Work{}
	for _, r := range records {
		w, rest := h.Root, r.Key[len(record.Pending):]
		for strings.HasPrefix(rest, taskTag) && len(rest) > levelSize && len(w.Key) < nestedSize {
			w = w.child(record.Digest([]byte(rest[len(taskTag):levelSize])))
			rest = rest[levelSize:]
		}
		if len(w.Key) == nestedSize && strings.HasPrefix(rest, deepTag) && len(r.Key) > deepSize {
			key := r.Key[:deepSize]
			deep[w.Key] = w
			if deep[key] == nil {
				deep[key] = &Work{Key: key}
			}
			w, rest = deep[key], r.Key[deepSize:]
		}
		if err := h.decodeWork(w, r, rest); err != nil {
			return err
		}
	}
	return linkDeep(deep)
}

func linkDeep(deep map[string]*Work) error {
	byDigest := map[record.Digest]*Work{}
	for key, w := range deep {
		byDigest[record.Sum(0, key)] = w
	}
	for key, w := range deep {
		if len(key) != deepSize {
			continue
		}
		w.Parent = byDigest[record.Digest([]byte(key[nestedSize+len(deepTag):]))]
		if w.Parent == nil {
			return record.Damaged(key, "the record of the task around it is missing")
		}
		set(&w.Parent.Tasks, w.ID(), w)
	}
	return nil
}

// fill decodes r into a new value at field.
func fill[T any, Body interface {
	*T
	record.Body
}](field **T, r checkpoint.Record) error {
	*field = new(T)
	return record.Decode(r, Body(*field))
}

func (h *Head) decodeWork(w *Work, r checkpoint.Record, rest string) (err error) {
	w.size += len(r.Value)
	tag, name := rest[:min(1, len(rest))], rest[min(1, len(rest)):]
	switch {
	case rest == resultTag:
		return fill(&w.Result, r)
	case rest == noteTag:
		return fill(&w.Note, r)
	case rest == taskTag:
		return fill(&w.Breaks, r)
	case rest == callTag && w != h.Root:
		return fill(&w.Call, r)
	case rest == earlyTag:
		return fill(&w.Early, r)
	case rest == safeguardTag && w == h.Root:
		return record.Decode(r, &h.safeguards)
	case rest == secretTag && w == h.Root:
		h.secret, err = record.DecodeBlob(r)
	case rest == linkTag:
		_, err = record.DecodeBlob(r)
	case rest == cursorTag && w != h.Root:
		var cursor record.Cursor
		err = record.Decode(r, &cursor)
		w.cursor, w.Drafted = cursor.Last, cursor.Drafted
	case tag == answeredTag:
		set(&w.Answered, name, true)
		_, err = record.DecodeBlob(r)
	case tag == entryTag:
		var value []byte
		value, err = record.DecodeBlob(r)
		set(&w.entries, name, value)
	case tag == draftTag && record.Number(name) == int64(len(w.Drafts)+1):
		draft := &Draft{}
		w.Drafts = append(w.Drafts, draft)
		return record.Decode(r, &draft.Draft)
	case tag == format1Tag && record.Number(name) == int64(len(w.Format1)+1) && w != h.Root:
		step := &record.Format1Step{Number: record.Number(name)}
		err = record.Decode(r, step)
		w.Format1 = append(w.Format1, step)
		w.Last = &record.Checkpoint{Step: len(w.Format1) - 1, Frontier: step.Frontier}
	default:
		return record.Damaged(r.Key, "it is out of place")
	}
	return err
}
