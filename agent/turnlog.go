package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/superstep/superstep/graph"
)

// The log of turns is in the run's journal. Each prompt mostly repeats the one
// before, so it is stored as a link: a count of that one's messages to keep, and the
// messages to add. The one before may belong to an earlier run, whose journal a node
// cannot read, so each reply carries a PromptRef to its own prompt.
// With no reply to build on, as when a node keeps none, a prompt builds on the agent's
// last such one in the run. The first is left to the engine, which stores the pieces
// that large records share only once.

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
	latestPrefix   = "agent/latest/"

	// turnMessages is as many as a turn usually adds: a reply, its results and new input.
	turnMessages = 3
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
	MaxResult    int             `json:"max_result,omitzero"` // the agent's, for making a prompt again
}

// A promptLog is what is to be stored of one prompt. Its digester must not have read
// a later one when it is put.
type promptLog struct {
	task     graph.Task
	digester *digester
	ref      PromptRef
	base     PromptRef // that of the agent's last reply
	// latest is the agent's last prompt in this run that had no reply to build on.
	latest      graph.Entry[PromptRef]
	standingKey string
	standing    string
}

// logPrompt prepares the record of req, which BeforeModel has made of plain messages.
func (a *asking) logPrompt(ctx context.Context, req *Request, plain []Message) (*promptLog, error) {
	log := &promptLog{task: a.task, digester: a.digester, base: a.view.latest.Prompt}
	if a.task.Thread == "" {
		return log, nil
	}
	settings := req.Settings
	settings.Extra = nil // it may hold anything, keys included
	text, err := json.Marshal(standing{req.System, req.Tools, req.ForceTool, req.OutputSchema, settings, a.MaxResult})
	if err != nil {
		return nil, graph.Permanent(fmt.Errorf("%w: %w", ErrInvalidRequest, err))
	}
	log.standing = string(text)
	log.standingKey = graph.Disguise(ctx, digest(log.standing))
	log.latest = graph.RunEntry[PromptRef](latestPrefix + graph.Disguise(ctx, digest(a.Name+"/"+a.key)))

	// What BeforeModel changed may be different next time, and what it left alone not.
	marks := []int{len(req.Messages)}
	if a.BeforeModel != nil {
		marks = append(marks, commonPrefix(req.Messages, plain))
	}
	a.digester.read(req.Messages)
	log.ref = PromptRef{Run: a.task.Run, Prefixes: a.digester.prefixes(marks...)}
	log.ref.Key = graph.Disguise(ctx, digest(a.id+strconv.Itoa(a.turns)+log.ref.Prefixes[len(req.Messages)]))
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
	if entry := graph.RunEntry[promptLink](promptPrefix + p.ref.Key); !entry.Has(tx) {
		entry.Put(tx, p.link(tx))
	}
	if entry := graph.RunEntry[string](standingPrefix + p.standingKey); !entry.Has(tx) {
		entry.Put(tx, p.standing)
	}
}

// link returns the record of the prompt's messages.
func (p *promptLog) link(tx *graph.Tx) promptLink {
	messages, base := p.digester.messages, p.base
	keep := p.digester.shared(base)
	if len(messages)-keep > turnMessages {
		latest, _ := p.latest.Get(tx)
		if shared := p.digester.shared(latest); shared > keep {
			base, keep = latest, shared
		}
		p.becomeLatest(tx)
	}
	if keep > 0 {
		return promptLink{BaseRun: base.Run, BaseKey: base.Key, Keep: keep, Added: allLogged(messages[keep:])}
	}
	head := headLength(messages)
	if head == 0 {
		return promptLink{Added: allLogged(messages)}
	}
	key := "head/" + p.ref.Key
	graph.RunEntry[promptLink](promptPrefix+key).Put(tx, promptLink{Added: allLogged(messages[:head])})
	return promptLink{BaseRun: p.ref.Run, BaseKey: key, Keep: head, Added: allLogged(messages[head:])}
}

// headLength returns how many of a long prompt's messages to store apart from the rest.
// That stays the same while a chat grows by some kilobytes, so the engine has every piece
// of the head already. Of one record, it would store a large last piece in each run.
func headLength(messages []Message) int {
	const step, least = 4 << 10, 16 << 10
	length, weight := 0, 0
	for i := range messages {
		before := weight
		weight += messageWeight(&messages[i], math.MaxInt)
		if weight >= least && weight/step > before/step {
			length = i + 1
		}
	}
	return length
}

// becomeLatest offers the prompt to later ones. Those may end in another way, so it has
// digests that leave out 0, 1, 3, 7... of its last messages.
func (p *promptLog) becomeLatest(tx *graph.Tx) {
	var counts []int
	length := len(p.digester.messages)
	for left := 0; left < length; left = 2*left + 1 {
		counts = append(counts, length-left)
	}
	p.latest.Put(tx, PromptRef{Run: p.ref.Run, Key: p.ref.Key, Prefixes: p.digester.prefixes(counts...)})
}
