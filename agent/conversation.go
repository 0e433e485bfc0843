package agent

import "slices"

// A Cut says what an agent leaves out of a long conversation. It holds from the
// reply whose [Stamp] has it until the same agent makes another.
type Cut struct {
	// Dropped counts the messages at the start that are left out, and Last is the
	// ID of the last of them. The Cut lapses if that message is removed.
	Dropped int    `json:"dropped,omitzero"`
	Last    string `json:"last,omitzero"`
	// Summary, if set, is shown in their place.
	Summary string `json:"summary,omitzero"`
	// MaxResult, if set, lowers the agent's.
	MaxResult int `json:"max_result,omitzero"`
}

// A conversation is the part of the messages that is inside an agent's window. Its
// size, and so the cost of a turn, does not depend on how many came before.
//
// Only add writes to the slices, so a copy can be cut without harming the original.
type conversation struct {
	cut      Cut
	messages []Message // those after the cut
	// Two things outlast a cut: the notes that the conversation opened with, and the
	// input that messages is still answering.
	opening, input []Message
	latest         Stamp    // of the agent's last reply
	refused        []string // see [Stamp.Refused]; for the coming reply
}

// openConversation finds where the window of the named agent stands in history.
func openConversation(history []Message, author string) conversation {
	c := conversation{messages: slices.Clip(history)}
	for i := len(history) - 1; i >= 0; i-- {
		m := &history[i]
		if m.Role != RoleAssistant || m.Author != author || m.Stamp == nil {
			continue
		}
		if c.latest.Size == 0 {
			c.latest = *m.Stamp
		}
		if m.Stamp.Cut != nil {
			c.move(*m.Stamp.Cut)
			break
		}
	}
	return c
}

// add puts a finished turn in its place.
func (c *conversation) add(reply, answer Message) {
	if reply.Stamp.Cut != nil {
		c.move(*reply.Stamp.Cut)
	}
	c.latest = *reply.Stamp
	at := placeOf(c.messages, &reply)
	if at < len(c.messages) {
		c.messages = slices.Clip(c.messages) // so that no earlier request sees the others move
	}
	c.messages = slices.Insert(c.messages, at, reply, answer)
}

// move makes a cut, unless the message that it ends at has gone.
func (c *conversation) move(cut Cut) {
	end, found := c.locate(cut)
	if !found {
		return
	}
	if c.cut.Dropped == 0 {
		notes := 0
		for notes < end && c.messages[notes].Role == RoleSystem {
			notes++
		}
		c.opening = c.messages[:notes]
	}
	c.input = c.inputOpenAt(end)
	c.messages = c.messages[end:]
	cut.Dropped = c.cut.Dropped + end
	c.cut = cut
}

// locate returns how many of c.messages a cut leaves out.
func (c *conversation) locate(cut Cut) (end int, found bool) {
	end = cut.Dropped - c.cut.Dropped
	switch {
	case end == 0 && cut.Last == c.cut.Last:
		return 0, true
	case 0 < end && end < len(c.messages) && c.messages[end-1].ID == cut.Last:
		return end, true
	case cut.Last == "":
		return 0, false
	}
	// Earlier messages have been added or removed.
	at := slices.IndexFunc(c.messages, func(m Message) bool { return m.ID == cut.Last })
	return at + 1, at >= 0 && at+1 < len(c.messages)
}

// inputOpenAt returns the input before an index that the message there is working on.
func (c *conversation) inputOpenAt(index int) []Message {
	if index < len(c.messages) && c.messages[index].Role == RoleUser {
		return nil
	}
	for end := index; end > 0; end-- {
		if c.messages[end-1].Role == RoleUser {
			return c.messages[c.inputStart(end-1):end]
		}
	}
	return c.input
}

// inputStart returns where the input with the user's message at index begins. An
// input is the user's messages that were written together.
func (c *conversation) inputStart(index int) int {
	for index > 0 && c.messages[index-1].Role == RoleUser && c.messages[index-1].Time.Equal(c.messages[index].Time) {
		index--
	}
	return index
}

// unanswered returns the IDs of what no model has replied to, if new input has come
// after it. That is what an abandoned run leaves.
func (c *conversation) unanswered() []string {
	last := len(c.messages) - 1
	if last < 0 || c.messages[last].Role != RoleUser {
		return nil
	}
	var ids []string
	for _, m := range slices.Backward(c.messages[:c.inputStart(last)]) {
		if m.Role == RoleAssistant {
			break
		}
		if m.ID != "" && m.Role != RoleSystem {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// cuttable reports whether the window may begin at an index: at a reply or an input.
func (c *conversation) cuttable(index int) bool {
	role := c.messages[index].Role
	return role == RoleAssistant || role == RoleUser && c.inputStart(index) == index
}

// dropCount returns how many messages to leave out, for the rest to weigh at most
// room. It keeps the last reply or input whatever that weighs, and goes on to the
// start of an input if there is one.
func (c *conversation) dropCount(room, maxResult int) int {
	atReply, atInput := -1, -1
	weight := 0
	for i := len(c.messages) - 1; i >= 0; i-- {
		weight += messageWeight(&c.messages[i], c.resultLimit(maxResult))
		if weight > room && max(atReply, atInput) >= 0 {
			break
		}
		switch {
		case i == 0:
			return 0
		case !c.cuttable(i):
		case c.messages[i].Role == RoleUser:
			atInput = i
		default:
			atReply = i
		}
	}
	if atInput >= 0 {
		return atInput
	}
	return max(atReply, 0)
}

func (c *conversation) resultLimit(maxResult int) int {
	if c.cut.MaxResult > 0 {
		return min(maxResult, c.cut.MaxResult)
	}
	return maxResult
}

// shown returns the messages of the next request.
func (c *conversation) shown(maxResult int) []Message {
	messages := hideRefused(c.messages, c.refused)
	if c.cut.Dropped == 0 {
		return present(messages, c.resultLimit(maxResult))
	}
	note := UserMessage("[Earlier messages of this conversation are left out.]")
	if c.cut.Summary != "" {
		note.Text = "[Earlier messages of this conversation are left out. This is a summary of them, and not a message from the user.]\n" + c.cut.Summary
	}
	return present(slices.Concat(c.opening, []Message{note}, c.input, messages), c.resultLimit(maxResult))
}

func (c *conversation) lastID() string {
	if len(c.messages) == 0 {
		return ""
	}
	return c.messages[len(c.messages)-1].ID
}

// hideEarlierFiles does [hideFiles] to what came before the latest input, and
// reports whether that changed anything. A file that the model cannot take fails the
// run that brought it, and must not fail every later one.
func (c *conversation) hideEarlierFiles(mediaType string) bool {
	for i := len(c.messages) - 1; i >= 0; i-- {
		if c.messages[i].Role != RoleUser {
			continue
		}
		start := c.inputStart(i)
		earlier, input := hideFiles(c.messages[:start], mediaType), hideFiles(c.input, mediaType)
		if earlier != nil {
			c.messages = append(earlier, c.messages[start:]...)
		}
		if input != nil {
			c.input = input
		}
		return earlier != nil || input != nil
	}
	return false
}
