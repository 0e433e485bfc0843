package agent

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/superstep/superstep/graph"
)

// The log of turns is in the run's journal. Each prompt mostly repeats the one
// before, so it is stored as a link: a count of that one's messages to keep, and the
// messages to add. The one before may belong to an earlier run, whose journal a node
// cannot read, so each reply carries a PromptRef to its own prompt.
// A long prompt with no reply to build on is left to the engine, which stores the
// pieces that large records share only once.

// A PromptRef says where the prompt of a reply is recorded. [Prompt] reads that record.
type PromptRef struct {
	Run int64  `json:"run,omitzero"`
	Key string `json:"key,omitzero"`
	// Prefixes has digests of the prompt's first messages, by how many they cover.
	// A later prompt that begins in the same way need not store those again.
	Prefixes map[int]string `json:"prefixes,omitzero"`
}

const (
	turnLogPrefix  = "agent/log/"
	turnCountKey   = "agent/logged"
	promptPrefix   = "agent/prompt/"
	standingPrefix = "agent/standing/"
)

func turnLogKey(number int) string { return fmt.Sprintf("%s%010d", turnLogPrefix, number) }

// A loggedTurn is a Turn as it is stored.
type loggedTurn struct {
	Turn      Turn   `json:"turn"`
	Prompt    string `json:"prompt"`   // the key of its promptLink
	Standing  string `json:"standing"` // the key of its standing
	MaxTokens int    `json:"max_tokens,omitzero"`
}

type promptLink struct {
	BaseRun int64     `json:"base_run,omitzero"`
	BaseKey string    `json:"base_key,omitzero"`
	Keep    int       `json:"keep,omitzero"`
	Added   []Message `json:"added,omitzero"`
}

// A standing is the part of a request that seldom changes. It is stored as one
// string, of which the engine keeps one copy for all runs if it is long.
type standing struct {
	System       string          `json:"system,omitzero"`
	Tools        []ToolSpec      `json:"tools,omitzero"`
	ForceTool    string          `json:"force_tool,omitzero"`
	OutputSchema json.RawMessage `json:"output_schema,omitzero"`
	Settings     Settings        `json:"settings,omitzero"`
}

// A promptLog is what is to be stored of one prompt.
type promptLog struct {
	task        graph.Task
	ref         PromptRef
	link        promptLink
	standingKey string
	standing    string
}

// logPrompt prepares the record of req, which BeforeModel has made of plain messages.
func (a *asking) logPrompt(ctx context.Context, req *Request, plain []Message) (*promptLog, error) {
	log := &promptLog{task: a.task}
	if a.task.Thread == "" {
		return log, nil
	}
	settings := req.Settings
	settings.Extra = nil // it may hold anything, keys included
	text, err := json.Marshal(standing{req.System, req.Tools, req.ForceTool, req.OutputSchema, settings})
	if err != nil {
		return nil, graph.Permanent(fmt.Errorf("%w: %w", ErrInvalidRequest, err))
	}
	log.standing = string(text)
	log.standingKey = graph.Disguise(ctx, digest(a.id+log.standing))

	// What BeforeModel changed may be different next time, and what it left alone not.
	marks := []int{len(req.Messages)}
	if a.BeforeModel != nil {
		marks = append(marks, commonPrefix(req.Messages, plain))
	}
	base := a.view.latest.Prompt
	digests := prefixDigests(a.task.Thread, req.Messages, slices.AppendSeq(slices.Clone(marks), maps.Keys(base.Prefixes)))
	for count, sum := range base.Prefixes {
		if count > log.link.Keep && digests[count] == sum {
			log.link = promptLink{BaseRun: base.Run, BaseKey: base.Key, Keep: count}
		}
	}
	for _, m := range req.Messages[log.link.Keep:] {
		log.link.Added = append(log.link.Added, asLogged(m))
	}
	log.ref = PromptRef{Run: a.task.Run, Prefixes: map[int]string{}}
	log.ref.Key = graph.Disguise(ctx, digest(a.id+strconv.Itoa(a.turns)+digests[len(req.Messages)]))
	for _, count := range marks {
		log.ref.Prefixes[count] = digests[count]
	}
	return log, nil
}

// put logs one attempt with the prompt.
func (p *promptLog) put(tx *graph.Tx, t Turn, maxTokens int) {
	if p.task.Thread == "" {
		return
	}
	counter := graph.RunEntry[int](turnCountKey)
	count, _ := counter.Get(tx)
	counter.Put(tx, count+1)
	t.Run, t.Number = p.task.Run, count+1
	t.Path, t.Node, t.Task = p.task.Path, p.task.Node, p.task.Key
	graph.RunEntry[loggedTurn](turnLogKey(t.Number)).Put(tx, loggedTurn{Turn: t, Prompt: p.ref.Key, Standing: p.standingKey, MaxTokens: maxTokens})
	putIfAbsent(tx, graph.RunEntry[promptLink](promptPrefix+p.ref.Key), p.link)
	putIfAbsent(tx, graph.RunEntry[string](standingPrefix+p.standingKey), p.standing)
}

func putIfAbsent[T any](tx *graph.Tx, entry graph.Entry[T], value T) {
	if _, found := entry.Get(tx); !found {
		entry.Put(tx, value)
	}
}

// asLogged keeps what a model reads of m, and what tells a person which message it is.
func asLogged(m Message) Message {
	return Message{ID: m.ID, Role: m.Role, Author: m.Author, Text: m.Text, Files: m.Files, Calls: m.Calls, Results: m.Results}
}

func commonPrefix(a, b []Message) int {
	count := 0
	for count < min(len(a), len(b)) && reflect.DeepEqual(&a[count], &b[count]) {
		count++
	}
	return count
}

// prefixDigests returns a digest of the first messages for each of counts. It covers
// the thread's ID, since a conversation may be copied to a thread without its records.
func prefixDigests(thread string, messages []Message, counts []int) map[int]string {
	h := newHasher()
	h.texts(thread)
	digests := map[int]string{}
	for i := range messages {
		h.message(&messages[i])
		if slices.Contains(counts, i+1) {
			digests[i+1] = h.sum()
		}
	}
	return digests
}

// A hasher digests messages without copying them. Its writes cannot fail.
type hasher struct {
	hash   hash.Hash
	buffer *bufio.Writer
	number [binary.MaxVarintLen64]byte
}

func newHasher() *hasher {
	h := sha256.New()
	return &hasher{hash: h, buffer: bufio.NewWriterSize(h, 1024)}
}

// message adds the fields that [asLogged] keeps.
func (h *hasher) message(m *Message) {
	h.texts(m.ID, string(m.Role), m.Author, m.Text)
	h.files(m.Files)
	h.count(len(m.Calls))
	for _, c := range m.Calls {
		h.texts(c.ID, c.Name, c.Arguments)
	}
	h.count(len(m.Results))
	for _, r := range m.Results {
		h.texts(r.CallID, r.Text, strconv.FormatBool(r.IsError))
		h.files(r.Files)
	}
}

func (h *hasher) files(files []File) {
	h.count(len(files))
	for _, f := range files {
		h.texts(f.Name, f.MediaType, f.URL)
		h.count(len(f.Data))
		_, _ = h.buffer.Write(f.Data)
	}
}

func (h *hasher) texts(texts ...string) {
	for _, text := range texts {
		h.count(len(text))
		_, _ = h.buffer.WriteString(text)
	}
}

func (h *hasher) count(n int) {
	_, _ = h.buffer.Write(binary.AppendVarint(h.number[:0], int64(n)))
}

// sum returns the digest of what has been added so far.
func (h *hasher) sum() string {
	_ = h.buffer.Flush()
	return hex.EncodeToString(h.hash.Sum(nil)[:10])
}
