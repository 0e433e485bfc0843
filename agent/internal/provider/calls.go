package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/superstep/superstep/agent"
)

// A Fragment is a piece of a call in a Chat Completions stream.
type Fragment struct {
	Index               int
	ID, Name, Arguments string
	// Data is what the server attached to the call, and wants back with it.
	Data string
}

// Calls puts calls together from fragments. By the book, a call has an index of its
// own, its first fragment has its ID and name, and the rest continue its arguments.
// Servers also leave out or reuse the index, change or reuse the ID, repeat or split
// the name, and send the arguments again, in part or whole.
//
// A call that was made once must run once, and with the arguments that the model
// wrote. Text that cannot be explained is kept as it came, and fails validation.
type Calls struct {
	out     *Output
	drafts  []*draft
	byIndex map[int]*draft
	byID    map[string]*draft
	// holding says that a call may be a repeat, so it and later ones are shown only at the end.
	holding bool
}

type draft struct {
	id, name, data string
	arguments      []byte
	starts         []int  // where each piece of arguments begins
	renamed        []bool // whether each piece came with the name
	next           *draft // the next with the same ID
	shown          *ShownCall
	muted          bool // its arguments may have begun again, so no more are shown
}

// NewCalls returns an empty Calls that shows its progress through out.
func NewCalls(out *Output) *Calls {
	return &Calls{out: out, byIndex: map[int]*draft{}, byID: map[string]*draft{}}
}

// Add takes in the next fragment.
func (c *Calls) Add(f Fragment) {
	d := c.draftFor(f)
	c.byIndex[f.Index] = d
	if d.id == "" && f.ID != "" {
		d.id = f.ID
		if earlier := c.byID[f.ID]; earlier != nil {
			earlier.next, c.holding = d, true
		}
		c.byID[f.ID] = d
	}
	d.data = cmp.Or(f.Data, d.data)
	switch {
	case strings.HasPrefix(f.Name, d.name):
		d.name = f.Name
	case len(d.arguments) == 0:
		d.name += f.Name
	}
	if f.Arguments == "" {
		return
	}
	d.muted = d.muted || d.mayRestartWith(f.Arguments)
	d.starts = append(d.starts, len(d.arguments))
	d.renamed = append(d.renamed, f.Name != "")
	d.arguments = append(d.arguments, f.Arguments...)
	c.show(d, f.Arguments)
}

func (c *Calls) draftFor(f Fragment) *draft {
	current, named := c.byIndex[f.Index], c.byID[f.ID]
	switch {
	case named != nil && f.Name == "" && (current == nil || current.id != f.ID):
		return named // the ID is surer than the index
	case current != nil && !c.endsBefore(current, f):
		return current
	case current == nil && f.ID == "" && f.Name == "" && len(c.drafts) > 0 && !c.last().complete():
		return c.last() // the index counts fragments
	}
	c.drafts = append(c.drafts, &draft{})
	return c.last()
}

func (c *Calls) last() *draft { return c.drafts[len(c.drafts)-1] }

// endsBefore reports whether f starts another call under d's index. A new ID is no
// proof: some servers change it with every fragment.
func (c *Calls) endsBefore(d *draft, f Fragment) bool {
	newID := f.ID != "" && f.ID != d.id
	switch {
	case f.Name == "" || d.name == "":
		return false
	case f.Name == d.name:
		return newID && d.complete()
	}
	nameGoesOn := !newID && len(d.arguments) == 0 && (!c.out.Offers(d.name) || c.out.Offers(d.name+f.Name))
	return !nameGoesOn
}

// show passes on a piece of d's arguments. It starts when they do, as the name is whole by then.
func (c *Calls) show(d *draft, piece string) {
	if d.shown == nil {
		// Calls are shown in order, so those before d begin now, if they have not.
		for _, next := range c.drafts[min(len(c.out.shown), len(c.drafts)):] {
			if c.holding || next.name == "" || d.shown != nil {
				break
			}
			next.shown = c.out.ShowCall(next.id, next.name)
			next.shown.Add(string(next.arguments))
		}
		return
	}
	if !d.muted {
		d.shown.Add(piece)
	}
}

func (d *draft) complete() bool {
	return bytes.HasSuffix(bytes.TrimSpace(d.arguments), []byte("}")) && json.Valid(d.arguments)
}

func (d *draft) mayRestartWith(piece string) bool {
	if len(d.arguments) == 0 || piece[0] != '{' {
		return false
	}
	shared := min(len(piece), len(d.arguments))
	return len(piece) > len(`{"`) && piece[:shared] == string(d.arguments[:shared]) || d.complete()
}

// Parts returns the calls. A repeat under another index is still among them: see [distinctCalls].
func (c *Calls) Parts() (parts []Part) {
	for _, d := range c.drafts {
		if d.name == "" && len(d.arguments) == 0 {
			continue // an empty fragment under an index of its own
		}
		for _, arguments := range d.resolve() {
			parts = append(parts, Part{Call: &agent.ToolCall{ID: d.id, Name: d.name, Arguments: arguments}, Data: d.data})
		}
	}
	return parts
}

// resolve returns the arguments of the call, or of each if d turns out to be several.
func (d *draft) resolve() []string {
	text := string(d.arguments)
	if text == "null" {
		return []string{"{}"}
	}
	if json.Valid(d.arguments) {
		if inner := Text(d.arguments); strings.HasPrefix(inner, "{") && json.Valid([]byte(inner)) {
			return []string{inner} // encoded twice
		}
		return []string{text}
	}
	if objects := distinctObjects(text); objects != nil {
		return objects
	}
	// Text that is only unfinished may be a call inside a call of the same shape, so
	// it counts as a restart only where the server named the call again.
	unfinished := errors.Is(json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
	if unfinished && d.next != nil {
		return []string{text} // a false start of that one
	}
	for i, start := range slices.Backward(d.starts) {
		opens := text[start] == '{' && (!unfinished || d.renamed[i])
		if opens && json.Valid(d.arguments[start:]) && d.falseStarts(i) {
			return []string{text[start:]}
		}
	}
	return []string{text}
}

// falseStarts reports whether the first n pieces only begin, once or more, what the
// rest say in full. Otherwise the rest may be an inner object of a broken call.
func (d *draft) falseStarts(n int) bool {
	squeeze := func(text []byte) []byte { return bytes.Join(bytes.Fields(text), nil) }
	whole := squeeze(d.arguments[d.starts[n]:])
	at := 0
	for i := range n {
		piece := squeeze(d.arguments[d.starts[i]:d.starts[i+1]])
		switch {
		case bytes.HasPrefix(whole[at:], piece):
			at += len(piece)
		case bytes.HasPrefix(whole, piece):
			at = len(piece)
		case string(piece) != "{}":
			return false
		}
	}
	return true
}

// distinctObjects reads text as a run of JSON objects, and returns those that differ,
// less any "{}" that only held a place. It returns nil for any other text.
func distinctObjects(text string) (objects []string) {
	seen := map[string]bool{"{}": true}
	dec := json.NewDecoder(strings.NewReader(text))
	for dec.More() {
		var object json.RawMessage
		if dec.Decode(&object) != nil || object[0] != '{' {
			return nil
		}
		if key := canonical(string(object)); !seen[key] {
			seen[key] = true
			objects = append(objects, string(object))
		}
	}
	switch {
	case dec.InputOffset() == 0 || !Blank(text[dec.InputOffset():]):
		return nil
	case objects == nil:
		return []string{"{}"}
	}
	return objects
}

// canonical returns the same text for arguments that differ only in spacing or key order.
func canonical(arguments string) string {
	if Blank(arguments) {
		return "{}"
	}
	dec := json.NewDecoder(strings.NewReader(arguments))
	dec.UseNumber()
	var value any
	if !json.Valid([]byte(arguments)) || dec.Decode(&value) != nil {
		return arguments
	}
	return JSON(value)
}

// distinctCalls leaves out each call that only repeats an earlier one, or is a false
// start of one. Calls that share an ID but differ are kept: some servers have only one.
func distinctCalls(parts []Part) []Part {
	type identity struct{ id, name string }
	type content struct {
		identity
		arguments string
	}
	var kept []Part
	latest, seen := map[identity]int{}, map[content]int{}
	for _, p := range parts {
		if p.Call == nil || p.Call.ID == "" {
			kept = append(kept, p)
			continue
		}
		who := identity{p.Call.ID, p.Call.Name}
		what := content{who, canonical(p.Call.Arguments)}
		i, repeated := seen[what]
		last, known := latest[who]
		switch {
		case repeated:
		case known && begins(p.Call.Arguments, kept[last].Call.Arguments):
			i = last
		case known && begins(kept[last].Call.Arguments, p.Call.Arguments):
			i = last
			kept[i].Call = p.Call
		default:
			i = len(kept)
			kept = append(kept, p)
		}
		kept[i].Data = cmp.Or(kept[i].Data, p.Data)
		latest[who], seen[what] = i, i
	}
	return kept
}

// begins reports whether start is no more than the beginning of whole.
func begins(start, whole string) bool {
	return strings.HasPrefix(whole, start) || start == "{}" && len(whole) > len(start)
}
