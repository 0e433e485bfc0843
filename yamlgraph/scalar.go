package yamlgraph

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A scalar is a single value of the file. Its field's form says which number is set.
type scalar struct {
	text     string // also "true" or "false" for a boolean
	integer  int
	fraction float64
}

// readScalar returns the value of n, and whether that is what f takes.
func readScalar(n *yaml.Node, f *field) (s scalar, fits bool) {
	if n.Kind != yaml.ScalarNode {
		return scalar{}, false
	}
	s.text = n.Value
	switch f.form {
	case formText, formPath:
		return s, isText(n)
	case formLabel:
		return s, isText(n) && strings.TrimSpace(n.Value) != ""
	case formName:
		return s, isText(n) && nameSyntax.MatchString(n.Value)
	case formChoice:
		return s, isText(n) && slices.Contains(f.choices, n.Value)
	case formCondition: // its grammar belongs to the next stage
		if n.Tag == "!!bool" {
			s.text = strings.ToLower(n.Value)
		}
		return s, n.Tag != "!!null"
	case formBool, formCheckpointer:
		if truth, ok := readBool(n); ok {
			return scalar{text: strconv.FormatBool(truth)}, true
		}
		return s, isText(n) && slices.Contains(f.choices, n.Value)
	case formInteger:
		integer, err := strconv.ParseInt(n.Value, 0, strconv.IntSize)
		s.integer = int(integer)
		return s, n.Tag == "!!int" && err == nil && s.integer >= f.least && !hasLeadingZero(n.Value)
	case formFraction:
		fraction, err := strconv.ParseFloat(n.Value, 64)
		s.fraction = fraction
		return s, (n.Tag == "!!int" || n.Tag == "!!float") && err == nil && fraction >= 0 && fraction <= 1
	default:
		return s, false
	}
}

// readBool also takes YAML 1.1's unquoted yes, no, on and off, which files
// written for Python's parser may have.
func readBool(n *yaml.Node) (truth, ok bool) {
	if n.Tag != "!!bool" && n.Style != 0 {
		return false, false
	}
	switch strings.ToLower(n.Value) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	default:
		return false, false
	}
}

// hasLeadingZero spots numbers like 010, which is 8 in YAML 1.1 and 10 in 1.2.
func hasLeadingZero(number string) bool {
	number = strings.TrimLeft(number, "+-")
	return len(number) > 1 && number[0] == '0' && strings.ContainsRune("0123456789_", rune(number[1]))
}
