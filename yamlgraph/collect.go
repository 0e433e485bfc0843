package yamlgraph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/superstep/superstep/internal/suggest"
	"github.com/superstep/superstep/internal/termtext"
)

const (
	maxPerCode   = 1000       // findings kept for each code
	maxQuoted    = 80         // characters of the author's text in a message
	maxExcerpt   = 160        // characters of an offending line
	maxGuessWork = 20_000_000 // letter comparisons spent on "did you mean"
)

// position is a place in the text. Both count from 1; columns are characters.
type position struct{ line, column int }

func fileStart() position { return position{1, 1} }

// A collector gathers a report, at a cost that stays linear however many faults the
// file has. It belongs to one call of Load or CheckHost.
type collector struct {
	report    Report
	text      string
	perCode   map[Code]int
	guessWork int
}

func newCollector(file string) *collector {
	return &collector{report: Report{File: file, Stage: stageSchema}, perCode: map[Code]int{}}
}

func (c *collector) failed() bool { return len(c.report.Errors) > 0 }

// errorf records an error. The caller finishes it with fix.
func (c *collector) errorf(code Code, at position, node, format string, args ...any) *Finding {
	return c.add(&c.report.Errors, code, at, node, format, args)
}

// warnf records a warning. The caller finishes it with fix.
func (c *collector) warnf(code Code, at position, node, format string, args ...any) *Finding {
	return c.add(&c.report.Warnings, code, at, node, format, args)
}

// add returns nil for a finding that is only counted.
func (c *collector) add(list *[]Finding, code Code, at position, node, format string, args []any) *Finding {
	c.perCode[code]++
	if c.perCode[code] > maxPerCode {
		c.report.Omitted++
		return nil
	}
	*list = append(*list, Finding{
		Code: code, Stage: c.report.Stage, File: c.report.File, Line: at.line, Column: at.column,
		Node: termtext.Clip(node, maxExcerpt), Message: termtext.Line(fmt.Sprintf(format, args...)),
	})
	return &(*list)[len(*list)-1]
}

// fix says how to mend the fault. It must come before the next finding is added,
// which may move this one.
func (f *Finding) fix(format string, args ...any) {
	if f != nil {
		f.Fix = termtext.Line(fmt.Sprintf(format, args...))
	}
}

// quoted is the author's text as a message shows it: in quotes, and kept short.
type quoted string

func (q quoted) String() string { return `"` + termtext.Clip(string(q), maxQuoted) + `"` }

// guess returns the start of a fix that suggests the name meant, or "".
func (c *collector) guess(word string, names []string) string {
	// Each guess reads every name, so many typos would be quadratic among many
	// names, or long ones.
	letters := min(len(word), maxExcerpt) + 3
	if c.guessWork > maxGuessWork || len(names) > maxGuessWork/(letters*letters) {
		return ""
	}
	c.guessWork += len(names)*letters*letters + 1
	short := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return len(name) > utf8.UTFMax*letters })
	if name, ok := suggest.Nearest(word, slices.Values(short)); ok {
		return fmt.Sprintf("did you mean %s? If not, ", quoted(name))
	}
	return ""
}

// finish orders the findings and gives each its line of text.
func (c *collector) finish() Report {
	for _, list := range [][]Finding{c.report.Errors, c.report.Warnings} {
		slices.SortStableFunc(list, func(a, b Finding) int {
			return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
		})
		quoteLines(c.text, list)
	}
	return c.report
}

// quoteLines fills in Source for sorted findings in one pass over text, which
// may be a single huge line.
func quoteLines(text string, findings []Finding) {
	at := fileStart() // of the start of text
	for i := range findings {
		f := &findings[i]
		for at.line < f.Line {
			_, text, _ = strings.Cut(text, "\n")
			at = position{at.line + 1, 1}
		}
		if f.Column > maxExcerpt*3/4 {
			for at.column < f.Column-maxExcerpt/2 && text != "" && text[0] != '\n' {
				_, size := utf8.DecodeRuneInString(text)
				text = text[size:]
				at.column++
			}
		}
		line, _, _ := strings.Cut(text[:min(len(text), (maxExcerpt+1)*utf8.UTFMax)], "\n")
		f.Source, f.SourceColumn = strings.Clone(termtext.Clip(line, maxExcerpt)), at.column
	}
}
