package yamlgraph

import (
	"go.yaml.in/yaml/v4"
)

// size is how big a part of the tree is with its aliases written out.
type size struct{ values, text, depth int }

// treeCheck finds what the parser lets through when it is asked for a tree:
// repeated keys, foreign tags, and aliases that loop or multiply. It visits each
// node once, and never follows an alias.
type treeCheck struct {
	*collector
	sizes   map[*yaml.Node]size // of the anchored nodes that have ended
	added   size                // by all aliases so far
	restore bool                // the text has stand-ins
	stopped bool
}

func (t *treeCheck) walk(n *yaml.Node, depth int) size {
	if n.Kind == yaml.AliasNode {
		return t.alias(n, depth)
	}
	if t.restore {
		n.Value = swap(n.Value, standIns, falseBreaks)
	}
	t.checkTag(n)
	total := size{values: 1, text: len(n.Value)}
	if n.Kind != yaml.ScalarNode {
		if depth > maxDepth {
			tooDeep(t.collector, positionOf(n))
			t.stopped = true
		}
		total.depth = 1
	}
	for _, child := range n.Content {
		if t.stopped {
			return size{}
		}
		s := t.walk(child, depth+1)
		total = size{total.values + s.values, total.text + s.text, max(total.depth, s.depth+1)}
	}
	if n.Kind == yaml.MappingNode && !t.stopped {
		t.checkKeys(n)
	}
	if n.Anchor != "" {
		t.sizes[n] = total
	}
	return total
}

func (t *treeCheck) alias(n *yaml.Node, depth int) size {
	s, ended := t.sizes[n.Alias]
	t.added.values += s.values
	t.added.text += s.text
	switch {
	case !ended:
		t.errorf(CodeYAMLParseError, positionOf(n), "", "the alias %s is inside the value that it stands for", quoted(n.Value)).
			fix("remove the alias, or point it at another anchor")
	case t.added.values > maxAliasValues || t.added.text > maxAliasText:
		t.errorf(CodeYAMLParseError, positionOf(n), "", "aliases expand past the limit of %d values or %d MiB of text", maxAliasValues, maxAliasText>>20).
			fix("use fewer aliases, above all aliases of values that hold aliases")
	case depth-1+s.depth > maxDepth:
		tooDeep(t.collector, positionOf(n))
	default:
		return s
	}
	t.stopped = true
	return size{}
}

func (t *treeCheck) checkTag(n *yaml.Node) {
	var fits bool
	switch n.Tag {
	case "!!map":
		fits = n.Kind == yaml.MappingNode
	case "!!seq":
		fits = n.Kind == yaml.SequenceNode
	case "!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!merge":
		fits = n.Kind == yaml.ScalarNode
	case "!!null": // written out, this tag would discard the text after it
		fits = n.Kind == yaml.ScalarNode && (n.Style&yaml.TaggedStyle == 0 || n.Value == "")
	}
	if !fits {
		t.errorf(CodeYAMLParseError, positionOf(n), "", "the YAML tag %s is not allowed here", quoted(n.Tag)).
			fix("write the value itself, in quotes if it starts with !; a workflow cannot include files or name code with a tag")
	}
}

func (t *treeCheck) checkKeys(n *yaml.Node) {
	lines := make(map[string]int, len(n.Content)/2)
	for i := 0; i < len(n.Content); i += 2 {
		at, key := positionOf(n.Content[i]), unalias(n.Content[i])
		if key.Kind != yaml.ScalarNode {
			t.errorf(CodeYAMLParseError, at, "", "a key must be text, not %s", describe(key)).
				fix("write a plain name, or put quotes around text that starts with { or [")
			continue
		}
		if first, repeated := lines[key.Value]; repeated {
			t.errorf(CodeYAMLParseError, at, "", "the key %s is repeated; it first appears on line %d", quoted(key.Value), first).
				fix("keep one of the two; if this starts a new list item, put a dash before it")
			continue
		}
		lines[key.Value] = at.line
		if key.Tag != "!!merge" {
			continue
		}
		for _, source := range mergeSources(n.Content[i+1]) {
			if unalias(source).Kind != yaml.MappingNode {
				t.errorf(CodeYAMLParseError, positionOf(source), "", "<< can only merge maps, not %s", describe(unalias(source))).
					fix("give it the alias of a map, as in <<: *name")
			}
		}
	}
}

// unalias returns what n stands for, if it is an alias.
func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func mergeSources(n *yaml.Node) []*yaml.Node {
	if unalias(n).Kind == yaml.SequenceNode {
		return unalias(n).Content
	}
	return []*yaml.Node{n}
}

type pair struct{ key, value *yaml.Node }

// pairs returns a map's own entries, then those that it merges with << and does
// not already have.
func pairs(n *yaml.Node) []pair {
	all := make([]pair, 0, len(n.Content)/2)
	seen := map[string]bool{}
	var add func(n *yaml.Node)
	add = func(n *yaml.Node) {
		var merged []*yaml.Node
		for i := 0; i < len(n.Content); i += 2 {
			key := unalias(n.Content[i])
			if key.Tag == "!!merge" {
				merged = append(merged, mergeSources(n.Content[i+1])...)
			} else if !seen[key.Value] {
				seen[key.Value] = true
				all = append(all, pair{n.Content[i], n.Content[i+1]})
			}
		}
		for _, source := range merged {
			add(unalias(source))
		}
	}
	add(n)
	return all
}

// isBlank reports whether nothing at all was written for n.
func isBlank(n *yaml.Node) bool { return n.Tag == "!!null" && n.Value == "" }

// isText reports whether n is a string. YAML 1.2 has no dates, so they count.
func isText(n *yaml.Node) bool {
	return n.Tag == "!!str" || n.Tag == "!!timestamp" || n.Tag == "!!merge"
}

// describe names a value for a message.
func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a map"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Tag == "!!null":
		return "an empty value"
	case n.Tag == "!!bool":
		return "the boolean " + quoted(n.Value).String()
	case n.Tag == "!!int", n.Tag == "!!float":
		return "the number " + quoted(n.Value).String()
	default:
		return "the text " + quoted(n.Value).String()
	}
}
