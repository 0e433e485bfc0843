package agent

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// present returns messages as a model is shown them: valid for any provider,
// whatever has been stored, and with no result longer than maxResult. What it makes
// of a message does not depend on later turns, so a prompt's prefix stays the same.
func present(messages []Message, maxResult int) []Message {
	p := presenter{source: messages, maxResult: maxResult}
	for i := range messages {
		p.add(i)
	}
	p.closeCalls()
	return slices.Clip(p.shown)
}

// A presenter copies nothing until it meets a message that it has to change.
type presenter struct {
	source    []Message
	maxResult int

	shown   []Message // a prefix of source, until changed is set
	changed bool
	open    []string // the IDs of calls that have no result yet
}

func (p *presenter) add(i int) {
	m := &p.source[i]
	if m.Role != RoleTool {
		p.closeCalls()
	}
	var sound bool
	var mended Message
	switch m.Role {
	case RoleAssistant:
		mended, sound = p.reply(m)
	case RoleTool:
		mended, sound = p.results(m)
	default:
		mended = Message{ID: m.ID, Role: RoleUser, Author: m.Author, Text: m.Text, Files: m.Files}
		sound = m.Role == RoleUser
	}
	switch {
	case mended.Role == RoleTool && len(mended.Results) == 0:
		p.changed = true
	case p.changed || !sound || m.checkShape() != nil:
		p.insert(mended)
	default:
		p.shown = p.source[: i+1 : i+1]
	}
}

func (p *presenter) insert(m Message) {
	if !p.changed {
		p.shown = slices.Grow(p.shown, len(p.source)-len(p.shown)+1)
	}
	p.shown = append(p.shown, m)
	p.changed = true
}

// reply opens m's calls. It leaves out those that no result could name.
func (p *presenter) reply(m *Message) (mended Message, sound bool) {
	calls, sound := mapShared(m.Calls, func(c ToolCall) (ToolCall, verdict) {
		if c.ID == "" || slices.Contains(p.open, c.ID) {
			return c, leaveOut
		}
		p.open = append(p.open, c.ID)
		return c, keepSame
	})
	mended = *m
	mended.Calls, mended.Results, mended.Files = calls, nil, nil
	return mended, sound
}

// results closes the calls that m answers. It leaves out results that answer none.
func (p *presenter) results(m *Message) (mended Message, sound bool) {
	results, sound := mapShared(m.Results, func(r ToolResult) (ToolResult, verdict) {
		at := slices.Index(p.open, r.CallID)
		if at < 0 {
			return r, leaveOut
		}
		p.open = slices.Delete(p.open, at, at+1)
		files, same := mapShared(r.Files, p.resultFile)
		if same && len(r.Text) <= p.maxResult {
			return r, keepSame
		}
		r.Text, r.Files = shorten(r.Text, p.maxResult), files
		return r, keepChanged
	})
	return Message{ID: m.ID, Role: RoleTool, Author: m.Author, Results: results}, sound
}

// resultFile shortens a text file as it would the text of its result.
func (p *presenter) resultFile(f File) (File, verdict) {
	if len(f.Data) <= p.maxResult || !isUTF8Text(&f) {
		return f, keepSame
	}
	f.Data = []byte(shorten(string(f.Data), p.maxResult))
	return f, keepChanged
}

// closeCalls answers the calls that are still open.
func (p *presenter) closeCalls() {
	if len(p.open) == 0 {
		return
	}
	m := ToolMessage()
	for _, id := range p.open {
		m.Results = append(m.Results, ToolResult{CallID: id, Text: unknownPrefix + "the conversation has no result for it.", IsError: true})
	}
	p.insert(m)
	p.open = p.open[:0]
}

// A verdict is what the func of [mapShared] makes of an item.
type verdict int

const (
	keepSame verdict = iota
	keepChanged
	leaveOut
)

// mapShared passes each item through f. If f keeps them all the same, it returns
// items itself, and true.
func mapShared[T any](items []T, f func(T) (T, verdict)) (mapped []T, same bool) {
	same = true
	for i, item := range items {
		item, v := f(item)
		if same && v != keepSame {
			mapped, same = slices.Clone(items[:i]), false
		}
		if !same && v != leaveOut {
			mapped = append(mapped, item)
		}
	}
	if same {
		return items, true
	}
	return mapped, false
}

// shorten keeps the start and the end of text, limit bytes in all, and says what it cut.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head := runeStart(text, limit-limit/4)
	tail := runeStart(text, len(text)-limit/4)
	return fmt.Sprintf("%s\n[Too long to show: %d of its %d bytes are cut here.]\n%s", text[:head], tail-head, len(text), text[tail:])
}

// runeStart moves an index of text back to where a character begins.
func runeStart(text string, i int) int {
	for back := 0; back < utf8.UTFMax && 0 < i && i < len(text) && !utf8.RuneStart(text[i]); back++ {
		i--
	}
	return i
}

// hideRefused returns messages with a note in place of each that has one of the IDs,
// or that a reply's stamp lists as refused.
func hideRefused(messages []Message, ids []string) []Message {
	ids = slices.Clip(ids)
	for i := range messages {
		if stamp := messages[i].Stamp; stamp != nil {
			ids = append(ids, stamp.Refused...)
		}
	}
	if len(ids) == 0 {
		return messages
	}
	const note = "[This was refused by the model or its provider, so it is left out.]"
	hidden := slices.Clone(messages)
	for i, m := range messages {
		if !slices.Contains(ids, m.ID) {
			continue
		}
		hidden[i] = Message{ID: m.ID, Role: m.Role, Author: m.Author}
		for _, r := range m.Results {
			hidden[i].Results = append(hidden[i].Results, ToolResult{CallID: r.CallID, Text: note, IsError: r.IsError})
		}
		if m.Role != RoleTool {
			hidden[i].Text = note
		}
	}
	return hidden
}

// hideFiles returns messages with a note in place of each file of that media type,
// or of every file if it is "". It returns nil if there is no such file.
func hideFiles(messages []Message, mediaType string) []Message {
	found := false
	hide := func(text string, files []File) (string, []File) {
		var notes strings.Builder
		var kept []File
		for _, f := range files {
			if mediaType != "" && f.MediaType != mediaType {
				kept = append(kept, f)
				continue
			}
			found = true
			fmt.Fprintf(&notes, "[The file %q, of type %s, was here. You cannot be shown it.]\n", f.Name, f.MediaType)
		}
		return notes.String() + text, kept
	}
	hidden := slices.Clone(messages)
	for i := range hidden {
		m := &hidden[i]
		m.Text, m.Files = hide(m.Text, m.Files)
		m.Results = slices.Clone(m.Results)
		for j, r := range m.Results {
			m.Results[j].Text, m.Results[j].Files = hide(r.Text, r.Files)
		}
	}
	if !found {
		return nil
	}
	return hidden
}
