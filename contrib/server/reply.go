package server

import (
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
)

// A piece is one of the three things by which a reply grows.
type piece struct {
	text, reasoning string
	call            *agent.CallPiece
	// block is the part of the reply that it goes in, and opens says that it is the first.
	block int
	opens bool
	// late says that it comes from the finished reply, and not from a token.
	late bool
}

// A reply is what has been told of a message that a model is writing.
type reply struct {
	id     string
	blocks []*block // in the order that they began
}

// A block is a reply's text, its reasoning, or one of its calls.
type block struct {
	key      blockKey
	id, name string // of a call
	text     strings.Builder
}

// A blockKey is one of these two, or the index of a call.
type blockKey int

const (
	reasoningBlock blockKey = -2
	textBlock      blockKey = -1
)

// split returns the block that p belongs in, and what it adds to that.
func (p piece) split() (blockKey, string) {
	switch {
	case p.call != nil:
		return blockKey(p.call.Index), p.call.Text
	case p.reasoning != "":
		return reasoningBlock, p.reasoning
	}
	return textBlock, p.text
}

func (r *reply) indexOf(key blockKey) int {
	return slices.IndexFunc(r.blocks, func(b *block) bool { return b.key == key })
}

// add returns p with its place.
func (r *reply) add(p piece) piece {
	key, text := p.split()
	p.block = r.indexOf(key)
	if p.block < 0 {
		p.block, p.opens = len(r.blocks), true
		r.blocks = append(r.blocks, &block{key: key})
	}
	b := r.blocks[p.block]
	if p.call != nil {
		b.id, b.name = p.call.ID, p.call.Name
	}
	b.text.WriteString(text)
	return p
}

// message returns the reply so far.
func (r *reply) message() agent.Message {
	m := agent.Message{ID: r.id, Role: agent.RoleAssistant}
	for _, b := range r.blocks {
		switch b.key {
		case textBlock:
			m.Text = b.text.String()
		case reasoningBlock:
			m.Reasoning = b.text.String()
		default:
			m.Calls = append(m.Calls, agent.ToolCall{ID: b.id, Name: b.name, Arguments: b.text.String()})
		}
	}
	return m
}

// lacks returns the pieces that complete the reply. It reports false if none can,
// because what was told is not how whole begins: tokens are not stored, so a listener
// may have missed some.
func (r *reply) lacks(whole agent.Message) (rest []piece, ok bool) {
	matched := 0
	remainder := func(key blockKey, text string) (_ string, begun bool) {
		at := r.indexOf(key)
		if at < 0 {
			return text, false
		}
		text, fits := strings.CutPrefix(text, r.blocks[at].text.String())
		if fits {
			matched++
		}
		return text, true
	}
	if text, _ := remainder(reasoningBlock, whole.Reasoning); text != "" {
		rest = append(rest, piece{reasoning: text})
	}
	if text, _ := remainder(textBlock, whole.Text); text != "" {
		rest = append(rest, piece{text: text})
	}
	for i, c := range whole.Calls {
		text, begun := remainder(blockKey(i), c.Arguments)
		if text != "" || !begun {
			rest = append(rest, piece{call: &agent.CallPiece{Index: i, ID: c.ID, Name: c.Name, Text: text}})
		}
	}
	return rest, matched == len(r.blocks)
}

func (n *narrator) startReply(at place, id string) *reply {
	old := n.replies[id]
	if old != nil && len(old.blocks) == 0 {
		return old
	}
	n.replies[id] = &reply{id: id}
	n.audience.replyStarted(at, id, old != nil)
	return n.replies[id]
}

func (n *narrator) grow(at place, id string, p piece) {
	if p == (piece{}) || n.told[id] {
		return
	}
	r := n.replies[id]
	if r == nil {
		r = n.startReply(at, id)
	}
	n.audience.replyGrew(at, r.add(p), r)
}

// tellMessage tells a whole message once, or what is left of it.
func (n *narrator) tellMessage(at place, m agent.Message) {
	if n.told[m.ID] {
		return
	}
	shown := n.assistant.showMessages(n.names, m)
	if m.Role == agent.RoleAssistant {
		n.finishReply(at, m)
	} else {
		for _, one := range shown {
			n.audience.message(at, one)
		}
	}
	n.told[m.ID] = m.ID != ""
}

func (n *narrator) finishReply(at place, whole agent.Message) {
	r := n.replies[whole.ID]
	if r == nil {
		r = n.startReply(at, whole.ID)
	}
	rest, ok := r.lacks(whole)
	if !ok {
		r = n.startReply(at, whole.ID)
		rest, _ = r.lacks(whole)
	}
	for _, p := range rest {
		p.late = true
		n.audience.replyGrew(at, r.add(p), r)
	}
	n.audience.replyEnded(at, whole, r)
	delete(n.replies, whole.ID)
}
