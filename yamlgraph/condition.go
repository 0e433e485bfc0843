package yamlgraph

import (
	"regexp"
	"strconv"
	"strings"
)

// ConditionType names one of the four forms of condition.
type ConditionType string

// The forms of condition.
const (
	WhenAlways            ConditionType = "always"
	WhenApprovalsResolved ConditionType = "approvals_resolved"
	WhenRoute             ConditionType = "route"
	WhenScore             ConditionType = "score"
)

// Condition is an edge's parsed `when`. Two spellings of one condition are ==.
type Condition struct {
	Type  ConditionType
	Op    string  // "==" for a route; for a score also ">=", ">", "<=" or "<"
	Route string  // for WhenRoute
	Score float64 // for WhenScore
}

// Holds reports whether c is met once its source node has finished with the
// given verdict. A finished node has no open proposals, so the two forms that
// do not test a verdict always hold.
func (c Condition) Holds(route string, score float64) bool {
	switch c.Type {
	case WhenRoute:
		return route == c.Route
	case WhenScore:
		return score < c.Score && strings.Contains(c.Op, "<") ||
			score > c.Score && strings.Contains(c.Op, ">") ||
			score == c.Score && strings.Contains(c.Op, "=")
	default:
		return true
	}
}

// String returns c in its usual spelling.
func (c Condition) String() string {
	switch c.Type {
	case WhenAlways:
		return "true"
	case WhenRoute:
		return "judge.route == " + c.Route
	case WhenScore:
		return "judge.score " + c.Op + " " + strconv.FormatFloat(c.Score, 'f', -1, 64)
	default:
		return string(c.Type)
	}
}

// The JSON Schema uses these too, so they keep to what ECMAScript also reads.
const (
	namePattern      = `[A-Za-z_][A-Za-z0-9_-]*`
	conditionPattern = `^\s*(?:(true)|(approvals_resolved)` +
		`|judge\.route\s*==\s*(` + namePattern + `|"` + namePattern + `"|'` + namePattern + `')` +
		`|judge\.score\s*(>=|<=|==|>|<)\s*(0|0?\.[0-9]+|1(?:\.0+)?))\s*$`
)

var (
	nameSyntax      = regexp.MustCompile(`^` + namePattern + `$`)
	conditionSyntax = regexp.MustCompile(conditionPattern)
)

// parseCondition returns the zero Condition for text outside the grammar.
func parseCondition(text string) Condition {
	m := conditionSyntax.FindStringSubmatch(text)
	switch {
	case m == nil:
		return Condition{}
	case m[1] != "":
		return Condition{Type: WhenAlways}
	case m[2] != "":
		return Condition{Type: WhenApprovalsResolved}
	case m[3] != "":
		return Condition{Type: WhenRoute, Op: "==", Route: strings.Trim(m[3], `"'`)}
	default:
		score, _ := strconv.ParseFloat(m[5], 64) // the pattern admits only decimals from 0 to 1
		return Condition{Type: WhenScore, Op: m[4], Score: score}
	}
}
