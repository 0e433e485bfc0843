package yamlgraph

import (
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

var errTooDeep = errors.New("nested too deeply")

// parse returns the root map of the one document in c.text. Unless it reports
// an error, the tree is safe to walk through its aliases.
func parse(c *collector) *yaml.Node {
	shown := swap(c.text, falseBreaks, standIns)
	// No tag is allowed anyway, and the parser takes quadratic time over these.
	if before, _, found := strings.Cut("\n"+shown, "\n%TAG"); found {
		c.errorf(CodeYAMLParseError, position{strings.Count(before, "\n") + 1, 1}, "", "a workflow cannot define YAML tags").
			fix("remove the %%TAG line")
		return nil
	}
	checkSeparators(c)
	if c.failed() {
		return nil
	}
	first, second, err := documents(withoutVersion(shown))
	switch {
	case err != nil:
		syntaxError(c, err)
	case second != nil:
		c.errorf(CodeYAMLParseError, positionOf(second), "", "a second YAML document starts here").
			fix("keep one workflow in each file, and remove this ---")
	case first == nil || len(first.Content) == 0 || isBlank(first.Content[0]):
		c.errorf(CodeYAMLParseError, fileStart(), "", "the file is empty").fix(startFix)
	case first.Content[0].Kind != yaml.MappingNode:
		root := first.Content[0]
		c.errorf(CodeYAMLParseError, positionOf(root), "", "the file holds %s, not a map of fields", describe(root)).fix(startFix)
	default:
		t := treeCheck{collector: c, sizes: map[*yaml.Node]size{}, restore: shown != c.text}
		t.walk(first.Content[0], 1)
		return first.Content[0]
	}
	return nil
}

// checkSeparators bounds the number of values, which is what parsing costs,
// before the parser sees any: each needs one of these marks. Those in text and
// comments count too, as telling them apart would take the parser.
func checkSeparators(c *collector) {
	left, line := maxSeparators, 1
	for i := range len(c.text) {
		switch c.text[i] {
		case '\n':
			line++
		case ',', ':', '[', '{', '?':
			left--
		case '-':
			if i+1 == len(c.text) || c.text[i+1] <= ' ' {
				left--
			}
		}
		if left < 0 {
			c.errorf(CodeYAMLParseError, position{line, 1}, "", "on this line the file passes the limit of %d separators: commas, colons, question marks, opening brackets and list dashes", maxSeparators).
				fix("split the workflow, or share repeated parts with an anchor")
			return
		}
	}
}

const startFix = "write a map with id, version, category, description, nodes, edges and finalize"

// withoutVersion turns a leading "%YAML 1.2" into a comment. The parser reads
// YAML 1.2, but refuses a file that says so.
func withoutVersion(text string) string {
	offset := 0
	for line := range strings.Lines(text) {
		content, _, _ := strings.Cut(line, "#")
		if words := strings.Fields(content); len(words) > 0 {
			if line[0] == '%' && slices.Equal(words, []string{"%YAML", "1.2"}) {
				return text[:offset] + "#" + text[offset+1:]
			}
			break
		}
		offset += len(line)
	}
	return text
}

// documents returns the first two documents of text, or nil where there is none.
func documents(text string) (first, second *yaml.Node, err error) {
	limits := loaderlimits.New(loaderlimits.DepthFunc(func(depth int, _ *loaderlimits.DepthContext) error {
		if depth > maxDepth {
			return errTooDeep
		}
		return nil
	}))
	loader, err := yaml.NewLoader(strings.NewReader(text), yaml.WithPlugin(limits))
	if err != nil {
		return nil, nil, err
	}
	var found [2]*yaml.Node
	for i := range found {
		var document yaml.Node
		err := loader.Load(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, nil, err
		}
		found[i] = &document
	}
	return found[0], found[1], nil
}

func tooDeep(c *collector, at position) {
	c.errorf(CodeYAMLParseError, at, "", "lists and maps are nested deeper than the limit of %d levels", maxDepth).
		fix("remove the nesting; no field of a workflow needs it")
}

func positionOf(n *yaml.Node) position { return position{max(n.Line, 1), max(n.Column, 1)} }
