package thread

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/internal/record"
)

// A Head is a thread as it stands: its latest checkpoint, and what has been
// recorded since.
type Head struct {
	Info checkpoint.Thread // as it was last read, but for Status and Graph, which are kept up
	Root *Work

	schemas    map[uint64][]byte
	safeguards record.SafeguardList
	secret     []byte // keys the digests of pieces; nil until the first is made
	mail       mail
	readAt     string // the key of the latest checkpoint when it was loaded

	// These spare a later call some reading and writing. None has to be complete.
	pieces  map[record.Digest]bool
	replies map[string]*record.Reply // nil for one that has been dropped
	journal runEntries
}

// mail is the inbox as it was last read.
type mail struct {
	answers []*record.Reply
	hosted  bool  // package runner keeps records of the thread, and must hear how it goes on
	seen    int64 // the thread's count of posts at that moment
	fresh   bool  // it was read under the current lease
	taken   bool  // some of it has since been acted on, which may not be committed yet
}

func newHead(id string) *Head {
	return &Head{Info: checkpoint.Thread{ID: id}, Root: &Work{Key: record.Pending}}
}

// Load reads a head for one who holds no lease. Answers in the inbox count as
// given. It fails with [checkpoint.ErrNotFound] if the thread has never had input.
func Load(ctx context.Context, r Reader) (*Head, error) {
	h := newHead(r.ID)
	_, err := h.load(ctx, r)
	if errors.Is(err, checkpoint.ErrFormat) && h.overtaken(ctx, r) {
		return Load(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	if h.Root.Last == nil {
		return nil, checkpoint.ErrNotFound
	}
	if len(h.mail.answers) > 0 {
		pending := h.Survey()
		for _, answer := range h.mail.answers {
			for _, w := range pending.askersOf(answer.ID) {
				set(&w.Answered, answer.ID, true)
			}
		}
	}
	return h, nil
}

// overtaken reports whether the thread has moved on since h began to be read. If it has
// been pruned too, what h lacks is no damage.
func (h *Head) overtaken(ctx context.Context, r Reader) bool {
	_, found, err := r.Source.Read(ctx, r.ID, latestOf(record.Checkpoints))
	return err == nil && h.readAt != "" && len(found[0]) > 0 && found[0][0].Key != h.readAt
}

var (
	headRanges = append([]checkpoint.Range{latestOf(record.Checkpoints), record.Under(record.Pending), record.Under(record.Schemas)}, mailRanges...)
	mailRanges = []checkpoint.Range{record.Under(record.Answers), latestOf(record.Hosted)}
)

// load fills h from the store, and returns the records of any more ranges, as of the same moment.
func (h *Head) load(ctx context.Context, r Reader, more ...checkpoint.Range) ([][]checkpoint.Record, error) {
	info, found, err := r.Read(ctx, slices.Concat(headRanges, more)...)
	if err != nil {
		return nil, err
	}
	return found[len(headRanges):], h.decode(ctx, r, info, found)
}

func (h *Head) decode(ctx context.Context, r Reader, info checkpoint.Thread, found [][]checkpoint.Record) (err error) {
	h.Info = info
	if err := h.decodeTree(found[1]); err != nil {
		return err
	}
	for _, rec := range found[2] {
		text, err := record.DecodeBlob(rec)
		if err != nil {
			return err
		}
		set(&h.schemas, uint64(record.Number(rec.Key[len(record.Schemas):])), text)
	}
	if err := h.mail.decode(info, found[3:]); err != nil {
		return err
	}
	if len(found[0]) == 0 {
		if info.Status != "" && info.Status != checkpoint.New {
			return fmt.Errorf("%w: its checkpoints are missing", checkpoint.ErrFormat)
		}
		return nil
	}
	h.readAt = found[0][0].Key
	h.Root.Last, err = History{Reader: r}.decode(ctx, found[0][0])
	if err != nil {
		return err
	}
	if err := h.loadInner(ctx, r); err != nil {
		return err
	}
	if !h.sound() {
		return missing(fmt.Sprint("a record after checkpoint ", h.Root.Last.ID))
	}
	return nil
}

func (m *mail) decode(info checkpoint.Thread, found [][]checkpoint.Record) error {
	*m = mail{hosted: len(found[1]) > 0, seen: info.Posts, fresh: true}
	for _, rec := range found[0] {
		answer, err := record.DecodeAnswer(rec)
		if err != nil {
			return err
		}
		m.answers = append(m.answers, answer)
	}
	return nil
}

// loadInner reads the histories that are under way. They only ever grow, so up to
// their cursors they are as they were when the tree was read.
func (h *Head) loadInner(ctx context.Context, r Reader) error {
	var graphs []*Work
	var ranges []checkpoint.Range
	h.Root.Each(func(w *Work) {
		if w.cursor > 0 {
			graphs = append(graphs, w)
			ranges = append(ranges, History{r, w.History()}.span(1, w.cursor))
		}
	})
	found, err := r.readEach(ctx, ranges)
	if err != nil {
		return err
	}
	for i, w := range graphs {
		if int64(len(found[i])) != w.cursor {
			return missing("a step of a subgraph")
		}
		w.loaded, err = History{r, w.History()}.decodeAll(ctx, found[i])
		if err != nil {
			return err
		}
		w.Last = w.loaded[len(w.loaded)-1]
		for _, rec := range found[i] {
			w.size += len(rec.Value)
		}
	}
	return nil
}

// sound looks for signs that the latest records have been lost, since going on
// from an earlier step would repeat finished work.
func (h *Head) sound() bool {
	switch h.Info.Status {
	case checkpoint.Done:
		return h.Root.Last.Finished()
	case checkpoint.Paused:
		if h.Root.Tasks == nil && h.Root.Breaks == nil {
			return false
		}
	}
	return accountedFor(h.Root)
}

// accountedFor reports whether all the work under w belongs where it is.
func accountedFor(w *Work) bool {
	if len(w.Tasks) == 0 || w.Call != nil && w.Last == nil { // A call that cannot be stored has no frontier.
		return true
	}
	scheduled := map[record.Digest]bool{}
	if w.Last != nil {
		for _, t := range w.Last.Tasks {
			scheduled[t.ID] = true
		}
	}
	for id, child := range w.Tasks {
		if !scheduled[id] && child.Call == nil && child.Early == nil || !accountedFor(child) {
			return false
		}
	}
	return true
}

// Find returns the work that has the named inner history, or nil if that is not under way.
func (h *Head) Find(history string) (found *Work) {
	h.Root.Each(func(w *Work) {
		if w.Last != nil && w.History() == history {
			found = w
		}
	})
	return found
}

// Format1Header says where a subgraph that format 1 left under way belongs, since it has
// no first checkpoint to say so. It returns nil for any other history.
func (h *Head) Format1Header(history string) *record.Header {
	w := h.Find(history)
	if w == nil || w.Format1 == nil {
		return nil
	}
	header := &record.Header{Outer: w.Parent.History(), Task: w.ID()}
	for _, task := range w.Parent.Last.Tasks {
		if task.ID == header.Task {
			header.Node = task.Node
		}
	}
	return header
}

// weight is about how many bytes h holds, as records and as Go values.
func (h *Head) weight() int {
	size := h.journal.size + 32*len(h.pieces)
	for _, r := range h.replies {
		if r != nil {
			size += len(r.Prompt) + len(r.Value)
		}
	}
	h.Root.Each(func(w *Work) {
		size += 256 + w.size
		if w.Result != nil {
			size += record.Size(w.Result.Writes)
			for _, route := range w.Result.Routes {
				size += 64 + record.Size(route.Args)
			}
		}
		if w.Note != nil {
			size += len(w.Note.Error)
			for _, in := range w.Note.Interrupts {
				size += 128 + len(in.Prompt) + len(in.Details)
			}
		}
		if w.Last != nil {
			size += 256 * (len(w.Last.Tasks) + len(w.Last.Logs))
		}
	})
	return 64<<10 + 3*size // The constant bounds the number of heads.
}
