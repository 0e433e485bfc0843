package codec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

var errMends = errors.New("the mends do not fit the value")

// A mend says what JSON alone would lose at one place in a value, and below it.
// Even an empty one says something: that no pointer on the way to it is nil.
type mend struct {
	omitted  string // the JSON of a field that its tag leaves out
	typeName string // of what an any holds
	fix      fix
	arg      string // for the fix
	key      *mend  // for the map key that leads here
	children []child

	// These two serve encoding, and are not stored.
	standIn []byte // the JSON here, if package encoding/json cannot write it
	byHand  bool   // there is a stand-in or an alias here or below
}

type child struct {
	step string // a member's name or an index
	*mend
}

// A fix is a way to correct one value. The names are part of the format.
type fix string

const (
	fixBytes  fix = "bytes"  // a string, json.Number or json.RawMessage, in base64
	fixFloat  fix = "float"  // see formatFloat; a complex number has two
	fixDigits fix = "digits" // an integer that a float64 cannot hold
	fixTime   fix = "time"   // see surveyTime
	fixEmpty  fix = "empty"  // a slice or map is not nil, though it has nothing in it
	fixNil    fix = "nil"    // the value is nil, behind this many pointers that are not
)

// childMark begins the name of a child, and of nothing else.
const childMark = "/"

func bytesMend(data []byte) *mend {
	return &mend{fix: fixBytes, arg: base64.StdEncoding.EncodeToString(data)}
}

func (m *mend) bytes() ([]byte, error) {
	if m.fix != fixBytes {
		return nil, errMends
	}
	return base64.StdEncoding.DecodeString(m.arg)
}

// standingIn returns m, for a value whose JSON is to be text.
func (m *mend) standingIn(text []byte) *mend {
	m.standIn, m.byHand = text, true
	return m
}

// orEmpty returns m, or a new mend if m is nil.
func (m *mend) orEmpty() *mend {
	if m == nil {
		return &mend{}
	}
	return m
}

// with returns m, which may be nil, with one more child.
func (m *mend) with(step string, inner *mend) *mend {
	m = m.orEmpty()
	m.children = append(m.children, child{step, inner})
	m.byHand = m.byHand || inner.byHand
	return m
}

// byStep indexes the children of m, which may be nil.
func (m *mend) byStep() map[string]*mend {
	if m == nil {
		return nil
	}
	index := make(map[string]*mend, len(m.children))
	for _, c := range m.children {
		index[c.step] = c.mend
	}
	return index
}

// appendTo writes m as JSON.
func (m *mend) appendTo(out []byte) []byte {
	out = append(out, '{')
	if m.omitted != "" {
		out = appendQuoted(appendName(out, "omitted"), m.omitted)
	}
	if m.typeName != "" {
		out = appendQuoted(appendName(out, "type"), m.typeName)
	}
	if m.fix != "" {
		out = appendQuoted(appendName(out, string(m.fix)), m.arg)
	}
	if m.key != nil {
		out = m.key.appendTo(appendName(out, "key"))
	}
	for _, c := range m.children {
		out = c.appendTo(appendName(out, childMark+c.step))
	}
	return append(out, '}')
}

// parseMends undoes appendTo. It trusts nothing about data.
func parseMends(data []byte) (*mend, error) {
	in := mendReader{scanner: scanner{data: data, copied: string(data)}}
	m := in.mend(0)
	if !in.finished() {
		return nil, fmt.Errorf("%w: they are malformed at byte %d", errMends, in.at)
	}
	return m, nil
}

// A mendReader allocates mends in batches, since a long list may have one for each item.
type mendReader struct {
	scanner
	spare []mend
	batch int
}

func (in *mendReader) newMend() *mend {
	if len(in.spare) == 0 {
		in.batch = min(2*in.batch+2, 128)
		in.spare = make([]mend, in.batch)
	}
	m := &in.spare[0]
	in.spare = in.spare[1:]
	return m
}

func (in *mendReader) mend(depth int) *mend {
	m := in.newMend()
	if depth > maxDepth+1 { // a key's mend is one deeper than its value's
		in.fail()
	}
	in.expect('{')
	for i := 0; in.hasPart(i, '}'); i++ {
		name := in.name()
		step, isChild := strings.CutPrefix(name, childMark)
		switch {
		case isChild:
			m.children = append(m.children, child{step, in.mend(depth + 1)})
		case name == "key":
			m.key = in.mend(depth + 1)
		case name == "omitted":
			m.omitted = in.text()
		case name == "type":
			m.typeName = in.text()
		case m.fix == "" && fix(name).isKnown():
			m.fix, m.arg = fix(name), in.text()
		default:
			in.fail()
		}
	}
	return m
}

func (f fix) isKnown() bool {
	return f == fixBytes || f == fixFloat || f == fixDigits || f == fixTime || f == fixEmpty || f == fixNil
}
