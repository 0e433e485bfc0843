package yamlgraph

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/superstep/superstep/internal/termtext"
)

// decoder checks a YAML tree against the description of the format.
type decoder struct {
	*collector
	format *field
	path   []step // from the root to the value in hand
	node   string // the id of the node in hand
}

// step is a key, or with index >= 0 an item of a list.
type step struct {
	key   string
	index int
}

func decode(c *collector, root *yaml.Node) *value {
	d := &decoder{collector: c, format: workflowField()}
	v := &value{keyAt: place(root), valueAt: place(root)}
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

// part decodes n, which stands at the given step below parent.
func (d *decoder) part(parent *value, s step, keyAt position, n *yaml.Node, f *field) *value {
	v := &value{key: s.key, keyAt: keyAt, valueAt: place(n)}
	parent.parts = append(parent.parts, v)
	if n = target(n); isBlank(n) {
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
	case n.Kind != yaml.ScalarNode || !readScalar(v, n, f):
		v.bad = true
		d.errorf(CodeSchemaError, v.valueAt, d.node, "%s must be %s, not %s", d, f.expected(), describe(n)).
			fix("%s", d.mend(n, f))
	}
	d.path = d.path[:len(d.path)-1]
	return v
}

func (d *decoder) list(v *value, n *yaml.Node, f *field) {
	if len(n.Content) < f.least {
		d.errorf(CodeSchemaError, v.valueAt, d.node, "%s is empty", d).fix("add at least one item")
	}
	seen := map[string]bool{}
	for i, child := range n.Content {
		isNode := len(d.path) == 1 && f.name == "nodes"
		if isNode {
			d.node = idOf(target(child))
		}
		item := d.part(v, step{index: i}, place(child), child, f.item)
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
			if target(p.key).Value == "id" {
				return target(p.value).Value
			}
		}
	}
	return ""
}

func (d *decoder) table(v *value, n *yaml.Node, f *field) {
	for _, p := range pairs(n) {
		key := target(p.key)
		if !isText(key) || key.Value == "" {
			d.errorf(CodeSchemaError, place(p.key), d.node, "a key of %s must be a name, not %s", d, describe(key)).
				fix("write a name, in quotes if it looks like a number or a boolean")
			continue
		}
		d.part(v, step{key.Value, -1}, place(p.key), p.value, f.item)
	}
}

func (d *decoder) record(v *value, n *yaml.Node, f *field) {
	for _, p := range pairs(n) {
		key, child := target(p.key).Value, target(p.value)
		i := slices.IndexFunc(f.fields, func(f field) bool { return f.name == key })
		if i < 0 {
			d.unknown(key, place(p.key), f)
			continue
		}
		// An optional field may be null, and an optional section empty. A limit
		// or flag with nothing after its colon is more likely unfinished.
		known := &f.fields[i]
		if child.Tag == "!!null" && !known.required && (known.form >= formList || !isBlank(child)) {
			continue
		}
		d.part(v, step{key, -1}, place(p.key), p.value, known)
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

func (f *field) names() []string {
	names := make([]string, len(f.fields))
	for i := range f.fields {
		names[i] = f.fields[i].name
	}
	return names
}

// homes lists the places below f where a field called name belongs.
func (f *field) homes(name, path string) []string {
	switch f.form {
	case formList:
		return f.item.homes(name, path+"[]")
	case formTable:
		return f.item.homes(name, path+".KEY")
	default:
		var homes []string
		for i := range f.fields {
			below := strings.TrimPrefix(path+"."+f.fields[i].name, ".")
			if f.fields[i].name == name {
				homes = append(homes, below)
			}
			homes = append(homes, f.fields[i].homes(name, below)...)
		}
		return homes
	}
}

// readScalar sets v from n, and reports whether n is what f takes.
func readScalar(v *value, n *yaml.Node, f *field) bool {
	v.text = n.Value
	switch f.form {
	case formText, formPath:
		return isText(n)
	case formLabel:
		return isText(n) && strings.TrimSpace(n.Value) != ""
	case formName:
		return isText(n) && nameSyntax.MatchString(n.Value)
	case formChoice:
		return isText(n) && slices.Contains(f.choices, n.Value)
	case formCondition: // its grammar belongs to the next stage
		if n.Tag == "!!bool" {
			v.text = strings.ToLower(n.Value)
		}
		return n.Tag != "!!null"
	case formCheckpointer:
		return readBool(v, n) || isText(n) && slices.Contains(f.choices, n.Value)
	case formBool:
		return readBool(v, n)
	case formInteger:
		integer, err := strconv.ParseInt(n.Value, 0, strconv.IntSize)
		v.integer = int(integer)
		return n.Tag == "!!int" && err == nil && v.integer >= f.least && !hasLeadingZero(n.Value)
	case formFraction:
		var err error
		v.fraction, err = strconv.ParseFloat(n.Value, 64)
		return (n.Tag == "!!int" || n.Tag == "!!float") && err == nil && v.fraction >= 0 && v.fraction <= 1
	default:
		return false
	}
}

// readBool also takes YAML 1.1's unquoted yes, no, on and off, which files
// written for Python's parser may have.
func readBool(v *value, n *yaml.Node) bool {
	if n.Tag != "!!bool" && n.Style != 0 {
		return false
	}
	switch strings.ToLower(n.Value) {
	case "true", "yes", "on":
		v.text = "true"
	case "false", "no", "off":
		v.text = "false"
	default:
		return false
	}
	return true
}

// hasLeadingZero spots numbers like 010, which is 8 in YAML 1.1 and 10 in 1.2.
func hasLeadingZero(number string) bool {
	number = strings.TrimLeft(number, "+-")
	return len(number) > 1 && number[0] == '0' && strings.ContainsRune("0123456789_", rune(number[1]))
}

// expected completes the sentence "it must be".
func (f *field) expected() string {
	switch f.form {
	case formLabel:
		return "text that is not blank"
	case formName:
		return "a name of ASCII letters, digits, _ and - that starts with a letter or _"
	case formPath:
		return "a relative path"
	case formChoice, formCheckpointer:
		return "one of " + strings.Join(f.choices, ", ")
	case formCondition:
		return "a condition such as true"
	case formBool:
		return "true or false"
	case formInteger:
		return fmt.Sprintf("a whole number of %d or more", f.least)
	case formFraction:
		return "a number from 0 to 1"
	case formList:
		return "a list"
	case formTable:
		return "a map from each name to " + f.item.expected()
	case formRecord:
		return "a map (" + strings.Join(f.names(), ", ") + ")"
	default:
		return "text"
	}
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
