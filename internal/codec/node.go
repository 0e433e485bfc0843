package codec

import (
	"maps"
	"slices"
	"strconv"
)

// A node is a stored value that is being edited. It stays as it was written until an
// edit reaches into it, and then it is opened by one level.
type node struct {
	text []byte // nil for a field that has a mend but is not in the JSON
	mend *mend  // once the node is open, its parts have taken their own from this

	opened  byte // 0, or the first byte of the text: '"', '[' or '{'
	content []byte
	items   []*node
	members map[string]*node
	order   []string // the members' names, perhaps with repeats and deleted ones
	sorted  bool     // the names were in order, as a map's are, and are to stay so
}

func newNode(stored []byte) (n *node, err error) {
	text, mends := Split(stored)
	n = &node{text: text}
	if mends != nil {
		n.mend, err = parseMends(mends)
	}
	return n, err
}

// open takes a string, array or object apart, and reports whether n is one.
func (n *node) open() bool {
	if n.opened != 0 {
		return true
	}
	in := scanner{data: n.text}
	n.opened = in.peek()
	mends := n.mend.byStep()
	switch n.opened {
	case '"':
		n.openString(&in)
	case '[':
		in.expect('[')
		for i := 0; in.hasPart(i, ']'); i++ {
			text, _ := in.value()
			n.items = append(n.items, &node{text: text, mend: mends[strconv.Itoa(i)]})
		}
	case '{':
		n.openObject(&in, mends)
	default:
		return false
	}
	if n.mend != nil {
		n.mend = &mend{typeName: n.mend.typeName, key: n.mend.key}
	}
	return in.finished()
}

func (n *node) openString(in *scanner) {
	n.content = []byte(in.text())
	if n.mend == nil || n.mend.fix == "" {
		return
	}
	exact, err := n.mend.bytes()
	if err != nil {
		in.fail()
	}
	n.content = exact
}

func (n *node) openObject(in *scanner, mends map[string]*mend) {
	n.members = map[string]*node{}
	in.expect('{')
	for i := 0; in.hasPart(i, '}'); i++ {
		name := in.name()
		text, _ := in.value()
		n.put(name, &node{text: text, mend: mends[name]})
	}
	n.sorted = slices.IsSorted(n.order)
	for _, name := range slices.Sorted(maps.Keys(mends)) {
		if n.members[name] == nil {
			n.put(name, &node{mend: mends[name]})
		}
	}
}

func (n *node) put(name string, member *node) {
	if n.members[name] == nil {
		n.order = append(n.order, name)
	}
	n.members[name] = member
}

// find returns the node that a path leads to, or nil.
func (n *node) find(path []string) *node {
	for _, step := range path {
		if n == nil || !n.open() {
			return nil
		}
		if n.opened == '{' {
			n = n.members[step]
			continue
		}
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= len(n.items) {
			return nil
		}
		n = n.items[i]
	}
	return n
}

func (n *node) edit(e Edit) error {
	target := n.find(e.Path)
	data, err := newNode(e.Data)
	if target == nil || err != nil || len(e.Path) > maxPath || len(data.text) == 0 {
		return errEdit
	}
	if e.Op == Set {
		target.replace(data)
		return nil
	}
	if !target.open() || !data.open() || target.opened != data.opened {
		return errEdit
	}
	if target.opened == '{' {
		return target.editMembers(e.Op, data)
	}
	if target.opened == '[' {
		target.items, err = splice(target.items, e, data.items)
	} else {
		target.content, err = splice(target.content, e, data.content)
	}
	return err
}

// replace makes n into other, but keeps the mend of the key that leads to it.
func (n *node) replace(other *node) {
	if n.mend != nil && n.mend.key != nil {
		other.mend = other.mend.orEmpty()
		other.mend.key = n.mend.key
	}
	*n = *other
}

func (n *node) editMembers(op Op, data *node) error {
	if op != Put && op != Delete {
		return errEdit
	}
	for _, name := range data.order {
		if op == Put {
			n.put(name, data.members[name])
		} else {
			delete(n.members, name)
		}
	}
	return nil
}

func splice[E any](list []E, e Edit, added []E) ([]E, error) {
	switch {
	case e.Op == Append:
		return append(list, added...), nil
	case e.Op != Splice || e.At < 0 || e.Drop < 0 || e.At > len(list) || e.Drop > len(list)-e.At:
		return nil, errEdit
	case e.At == 0 && len(added) == 0: // a sliding window moves nothing
		return list[e.Drop:], nil
	default:
		return slices.Replace(list, e.At, e.At+e.Drop, added...), nil
	}
}

// appendTo writes the JSON of n, and returns its mends too.
func (n *node) appendTo(out []byte) ([]byte, *mend) {
	var m *mend
	switch n.opened {
	case '"':
		out = appendQuoted(out, string(n.content))
		m = surveyString(string(n.content))
	case '[':
		out, m = n.appendItems(out)
	case '{':
		out, m = n.appendMembers(out)
	default:
		return append(out, n.text...), n.mend
	}
	if n.mend != nil && (n.mend.typeName != "" || n.mend.key != nil) {
		m = m.orEmpty()
		m.typeName, m.key = n.mend.typeName, n.mend.key
	}
	return out, m
}

func (n *node) appendItems(out []byte) ([]byte, *mend) {
	var m, inner *mend
	out = append(out, '[')
	for i, item := range n.items {
		out, inner = item.appendTo(appendComma(out))
		if inner != nil {
			m = m.with(strconv.Itoa(i), inner)
		}
	}
	return append(out, ']'), m
}

func (n *node) appendMembers(out []byte) ([]byte, *mend) {
	if n.sorted {
		slices.Sort(n.order)
	}
	var m, inner *mend
	out = append(out, '{')
	for _, name := range n.order {
		member := n.members[name]
		if member == nil {
			continue
		}
		delete(n.members, name) // so that a repeat of the name finds nothing
		if member.text != nil {
			out = appendName(out, name)
		}
		out, inner = member.appendTo(out)
		if inner != nil {
			m = m.with(name, inner)
		}
	}
	return append(out, '}'), m
}
