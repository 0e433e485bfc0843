package codec

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

var errUnmatched = errors.New("a list's items have changed, and there is no telling whose they are")

// KeepUnread returns next with the fields of stored that a narrower type did not read.
// All three are stored forms: read is what that type made of stored, and next is what
// read was changed into. Such fields go only with a part that the change has removed.
func KeepUnread(stored, read, next []byte) ([]byte, error) {
	var nodes [3]*node
	for i, form := range [][]byte{stored, read, next} {
		n, err := newNode(form)
		if err != nil {
			return nil, err
		}
		nodes[i] = n
	}
	err := nodes[2].keep(nodes[0], nodes[1])
	if err != nil {
		return nil, err
	}
	return withMends(nodes[2].appendTo(nil)), nil
}

// openAs opens n if its text starts with the bracket, and reports whether it did.
func (n *node) openAs(bracket byte) bool {
	in := scanner{data: n.text}
	return in.peek() == bracket && n.open()
}

// field finds a member as package encoding/json does, which ignores case.
func (n *node) field(name string) *node {
	if n.members[name] != nil {
		return n.members[name]
	}
	i := slices.IndexFunc(n.order, func(other string) bool { return strings.EqualFold(name, other) })
	if i < 0 {
		return nil
	}
	return n.members[n.order[i]]
}

// exceeds reports whether n has a field, at any depth, that read lacks.
func (n *node) exceeds(read *node) bool {
	switch {
	case bytes.Equal(n.text, read.text) && n.mend == nil:
		return false
	case n.openAs('{') && read.openAs('{'):
		return slices.ContainsFunc(n.order, func(name string) bool {
			seen := read.field(name)
			return seen == nil || n.members[name].exceeds(seen)
		})
	case n.openAs('[') && read.openAs('['):
		for i := range min(len(n.items), len(read.items)) {
			if n.items[i].exceeds(read.items[i]) {
				return true
			}
		}
	}
	return false
}

// keep gives n the fields that stored has and read lacks.
func (n *node) keep(stored, read *node) error {
	switch {
	case !stored.exceeds(read) || !n.openAs(stored.opened):
		return nil
	case n.opened == '[':
		return n.keepInItems(stored, read)
	}
	own := &node{members: maps.Clone(n.members), order: slices.Clone(n.order)}
	for _, name := range stored.order {
		seen, changed := read.members[name], own.members[name]
		if seen == nil { // so it is no map's key, whose case would count
			seen, changed = read.field(name), own.field(name)
		}
		switch {
		case seen == nil && changed == nil:
			n.put(name, stored.members[name])
			continue
		case changed == nil: // the change has removed it
			continue
		case seen == nil: // it was left out for being zero
			seen = &node{text: []byte("{}")}
		}
		err := changed.keep(stored.members[name], seen)
		if err != nil {
			return fmt.Errorf("in %.40q, %w", name, err)
		}
	}
	return nil
}

// keepInItems follows items by their content, since their places may have changed. An
// item that is gone while a new one has come may have been edited, or replaced.
func (n *node) keepInItems(stored, read *node) error {
	places := map[string][]int{}
	for i := range min(len(stored.items), len(read.items)) {
		text := string(read.items[i].text)
		places[text] = append(places[text], i)
	}
	stayed := map[string]bool{}
	hasNew := false
	for _, item := range n.items {
		text := string(item.text)
		if len(places[text]) == 0 {
			hasNew = true
			continue
		}
		i := places[text][0]
		places[text] = places[text][1:]
		stayed[text] = true
		err := item.keep(stored.items[i], read.items[i])
		if err != nil {
			return err
		}
	}
	for i := range min(len(stored.items), len(read.items)) {
		text := string(read.items[i].text)
		isInDoubt := len(places[text]) > 0 && (hasNew || stayed[text])
		if isInDoubt && stored.items[i].exceeds(read.items[i]) {
			return errUnmatched
		}
	}
	return nil
}
