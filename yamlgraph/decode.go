package yamlgraph

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/superstep/superstep/internal/termtext"
)

// decoder checks a YAML tree against the description of the format.
type decoder struct {
	*collector
	format *field
	path   []pathPart // from the root to the value in hand
	node   string     // the id of the node in hand
}

// A pathPart is a key, or with index >= 0 an item of a list.
type pathPart struct {
	key   string
	index int
}

func decode(c *collector, root *yaml.Node) *value {
	d := &decoder{collector: c, format: workflowField()}
	v := &value{keyAt: positionOf(root), valueAt: positionOf(root)}
	d.record(v, root, d.format)
	return v
}

// String names the value in hand, as in nodes[2].runner.mode.
func (d *decoder) String() string {
	if len(d.path) == 0 {
		return "the workflow"
	}
	var b strings.Builder
	for i, s := range d.path {
		if s.index >= 0 {
			fmt.Fprintf(&b, "[%d]", s.index)
			continue
		}
		if i > 0 {
			b.WriteByte('.')
		}
		b.WriteString(termtext.Clip(s.key, maxQuoted))
	}
	return b.String()
}

// part decodes n, which stands at s below parent.
func (d *decoder) part(parent *value, s pathPart, keyAt position, n *yaml.Node, f *field) *value {
	v := &value{key: s.key, keyAt: keyAt, valueAt: positionOf(n)}
	parent.parts = append(parent.parts, v)
	n = unalias(n)
	if isBlank(n) {
		v.valueAt = keyAt
	}
	d.path = append(d.path, s)
	switch {
	case f.form == formList && n.Kind == yaml.SequenceNode:
		d.list(v, n, f)
	case f.form == formTable && n.Kind == yaml.MappingNode:
		d.table(v, n, f)
	case f.form == formRecord && n.Kind == yaml.MappingNode:
		d.record(v, n, f)
	default:
		d.scalar(v, n, f)
	}
	d.path = d.path[:len(d.path)-1]
	return v
}

// scalar also reports a list or map that is not the kind which f takes.
func (d *decoder) scalar(v *value, n *yaml.Node, f *field) {
	read, fits := readScalar(n, f)
	v.scalar = read
	if !fits {
		v.bad = true
		d.errorf(CodeSchemaError, v.valueAt, d.node, "%s must be %s, not %s", d, f.expected(), describe(n)).
			fix("%s", d.mend(n, f))
	}
}

func (d *decoder) list(v *value, n *yaml.Node, f *field) {
	if len(n.Content) < f.least {
		d.errorf(CodeSchemaError, v.valueAt, d.node, "%s is empty", d).fix("add at least one item")
	}
	seen := map[string]bool{}
	for i, child := range n.Content {
		isNode := len(d.path) == 1 && f.name == "nodes"
		if isNode {
			d.node = idOf(unalias(child))
		}
		item := d.part(v, pathPart{index: i}, positionOf(child), child, f.item)
		if isNode {
			d.node = ""
		}
		if f.distinct && item.ok() {
			if seen[item.text] {
				d.errorf(CodeSchemaError, item.valueAt, d.node, "%s repeats %s", d, quoted(item.text)).fix("list it once")
			}
			seen[item.text] = true
		}
	}
}

// idOf finds a node's id ahead of its other fields, whose findings carry it.
func idOf(n *yaml.Node) string {
	if n.Kind == yaml.MappingNode {
		for _, p := range pairs(n) {
			if unalias(p.key).Value == "id" {
				return unalias(p.value).Value
			}
		}
	}
	return ""
}

func (d *decoder) table(v *value, n *yaml.Node, f *field) {
	for _, p := range pairs(n) {
		key := unalias(p.key)
		if !isText(key) || key.Value == "" {
			d.errorf(CodeSchemaError, positionOf(p.key), d.node, "a key of %s must be a name, not %s", d, describe(key)).
				fix("write a name, in quotes if it looks like a number or a boolean")
			continue
		}
		d.part(v, pathPart{key.Value, -1}, positionOf(p.key), p.value, f.item)
	}
}

func (d *decoder) record(v *value, n *yaml.Node, f *field) {
	for _, p := range pairs(n) {
		key, child := unalias(p.key).Value, unalias(p.value)
		i := slices.IndexFunc(f.fields, func(f field) bool { return f.name == key })
		if i < 0 {
			d.unknown(key, positionOf(p.key), f)
			continue
		}
		// An optional field may be null, and an optional section empty. A limit
		// or flag with nothing after its colon is more likely unfinished.
		known := &f.fields[i]
		if child.Tag == "!!null" && !known.required && (known.form >= formList || !isBlank(child)) {
			continue
		}
		d.part(v, pathPart{key, -1}, positionOf(p.key), p.value, known)
	}
	for i := range f.fields {
		if known := &f.fields[i]; known.required && v.get(known.name) == nil {
			d.errorf(CodeSchemaError, v.keyAt, d.node, "%s lacks the required field %q", d, known.name).
				fix("add %s, which is %s", known.name, known.expected())
		}
	}
}

func (d *decoder) unknown(key string, at position, f *field) {
	finding := d.warnf(CodeUnknownField, at, d.node, "%s has the unknown field %s, which has no effect", d, quoted(key))
	if finding == nil {
		return
	}
	names := f.names()
	guess := d.guess(key, names)
	if homes := d.format.homes(key, ""); len(homes) > 0 && guess == "" {
		finding.fix("move it to %s, or remove it", strings.Join(homes, " or "))
		return
	}
	finding.fix("%sremove it; the fields here are %s", guess, strings.Join(names, ", "))
}

// mend says how to turn n into what f takes.
func (d *decoder) mend(n *yaml.Node, f *field) string {
	scalar := n.Kind == yaml.ScalarNode && n.Tag != "!!null"
	switch {
	case isBlank(n) && f.name != "" && !f.required:
		return "give it a value, or remove the field"
	case n.Kind == yaml.SequenceNode && f.form < formList:
		return "write a single value, without brackets or dashes"
	case scalar && f.form == formList && f.item.form != formRecord:
		return "put it in brackets, as in [" + termtext.Clip(n.Value, maxQuoted) + "]"
	case scalar && f.form == formRecord && len(f.fields) == 1:
		return fmt.Sprintf("write %s: {%s: ...}", f.name, f.fields[0].name)
	case scalar && !isText(n) && (f.form == formText || f.form == formLabel || f.form == formPath):
		return "put it in quotes"
	case scalar && f.form == formInteger && hasLeadingZero(n.Value):
		return "remove the leading zero, which YAML parsers read in different ways"
	case scalar && n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 && f.form >= formBool && f.form <= formFraction:
		return "write " + f.expected() + ", without quotes"
	default:
		return d.guess(n.Value, f.choices) + "write " + f.expected()
	}
}
