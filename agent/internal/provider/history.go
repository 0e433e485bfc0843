package provider

import (
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
)

// What is said in place of a turn that providers insist on. It goes only on the wire.
const (
	opening      = "(The conversation begins.)"
	emptyMessage = "(empty message)"
	yourTurn     = "It is your turn. Go on from here."
	acknowledged = "(I have the results.)"
)

// A fitter makes a stored history acceptable to the provider that is next,
// whichever wrote it. What it does to a message does not depend on later ones, so
// each request begins with the one before, as a cache needs.
type fitter struct {
	owner     string // of the reasoning that may stay
	anyCallID bool
	// filesInResults says that a tool's result can carry files.
	filesInResults bool
	quirks         Quirk
	names          toolNames

	ids    callIDs
	sentAs map[string]string // the latest call with each stored ID
	fitted []agent.Message
	moved  []agent.Message // files of the current results, to follow them
}

// fit returns a copy of a valid history that begins with the user, does not end with
// the assistant, has no empty turn, and has only legal names and distinct IDs.
func (f fitter) fit(history []agent.Message) []agent.Message {
	f.ids, f.sentAs = callIDs{}, map[string]string{}
	f.fitted = make([]agent.Message, 0, len(history)+1)
	for _, m := range history {
		if m.Role == agent.RoleTool {
			f.addResults(m)
			continue
		}
		f.addMoved()
		if m.Role == agent.RoleUser {
			f.addUser(m)
		} else {
			f.addAssistant(m)
		}
	}
	f.addMoved()
	if role := f.lastRole(); role == agent.RoleAssistant || role == "" {
		f.addUser(agent.UserMessage(yourTurn))
	}
	return f.fitted
}

func (f *fitter) lastRole() agent.Role {
	if len(f.fitted) == 0 {
		return ""
	}
	return f.fitted[len(f.fitted)-1].Role
}

func (f *fitter) addUser(m agent.Message) {
	text, files := inlineText(m.Files)
	m = agent.Message{Role: agent.RoleUser, Text: Paragraphs(text, m.Text), Files: files}
	if Blank(m.Text) && len(files) == 0 {
		m.Text = emptyMessage
	}
	if f.quirks.Has(Alternate) && f.lastRole() == agent.RoleTool {
		f.fitted = append(f.fitted, agent.Message{Role: agent.RoleAssistant, Text: acknowledged})
	}
	f.add(m)
}

func (f *fitter) addAssistant(m agent.Message) {
	if Blank(m.Text) && len(m.Calls) == 0 {
		return
	}
	if len(f.fitted) == 0 {
		f.addUser(agent.UserMessage(opening))
	}
	m = agent.Message{Role: agent.RoleAssistant, Text: m.Text, Calls: slices.Clone(m.Calls), Opaque: m.Opaque}
	for i, c := range m.Calls {
		f.sentAs[c.ID] = f.callID(c.ID)
		m.Calls[i].ID, m.Calls[i].Name = f.sentAs[c.ID], f.names.add(c.Name)
	}
	foreign := slices.ContainsFunc(m.Opaque, func(o agent.Opaque) bool { return o.Provider != f.owner })
	if foreign || f.quirks.Has(NoReasoning) {
		m.Opaque = nil
	}
	f.add(m)
}

func (f *fitter) callID(stored string) string {
	switch {
	case f.quirks.Has(ShortIDs):
		return shortID(f.ids.unique(stored))
	case f.anyCallID:
		return f.ids.unique(stored)
	}
	return f.ids.unique(legalName(stored))
}

// add joins m to the last message if they have one speaker, and the server minds that.
func (f *fitter) add(m agent.Message) {
	if f.quirks.Has(Alternate) && f.lastRole() == m.Role {
		last := f.fitted[len(f.fitted)-1]
		f.fitted = f.fitted[:len(f.fitted)-1]
		m.Text, m.Files, m.Opaque = Paragraphs(last.Text, m.Text), slices.Concat(last.Files, m.Files), nil
	}
	f.fitted = append(f.fitted, m)
}

func (f *fitter) addResults(m agent.Message) {
	results := slices.Clone(m.Results)
	for i := range results {
		r := &results[i]
		text, files := inlineText(r.Files)
		r.CallID, r.Text, r.Files = f.sentAs[r.CallID], Paragraphs(r.Text, text), files
		if len(files) > 0 && !f.filesInResults {
			r.Text, r.Files = Paragraphs(r.Text, "(Its files follow in the next user message.)"), nil
			label := "(These files are part of the result of tool call " + r.CallID + ", and are not from the user.)"
			f.moved = append(f.moved, agent.Message{Text: label, Files: files})
		}
	}
	f.fitted = append(f.fitted, agent.ToolMessage(results...))
}

// addMoved waits for the last result of a turn, as nothing may come between them.
func (f *fitter) addMoved() {
	for _, m := range f.moved {
		f.addUser(m)
	}
	f.moved = nil
}

// Blank reports whether text is only white space, which providers refuse although
// models write it.
func Blank(text string) bool { return strings.TrimSpace(text) == "" }

// Paragraphs joins two texts, either of which may be empty.
func Paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n\n" + second
}
