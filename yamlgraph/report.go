package yamlgraph

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/superstep/superstep/internal/termtext"
)

// Finding is one error or warning.
type Finding struct {
	Code    Code   `json:"code"`
	Stage   Stage  `json:"stage"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	Node    string `json:"node"` // the node concerned, or empty
	File    string `json:"file"`
	Line    int    `json:"line"`   // from 1
	Column  int    `json:"column"` // from 1, in characters
	// Source is the offending line as written, or for a very long line the part
	// that begins at SourceColumn. Print it through String, which escapes it.
	Source       string `json:"source"`
	SourceColumn int    `json:"source_column"`
}

// String renders the finding on several lines that are safe for a terminal.
func (f Finding) String() string { return f.render("") }

func (f Finding) render(severity string) string {
	var b strings.Builder
	b.WriteString(termtext.Line(fmt.Sprintf("%s:%d:%d: %s%s: %s", f.File, f.Line, f.Column, severity, f.Code, f.Message)))
	if f.Source != "" {
		chars := []rune(f.Source)
		before := string(chars[:min(max(f.Column-f.SourceColumn, 0), len(chars))])
		number, cut := strconv.Itoa(f.Line), ""
		if f.SourceColumn > 1 {
			cut = "..."
		}
		fmt.Fprintf(&b, "\n  %s | %s%s", number, cut, termtext.Line(f.Source))
		fmt.Fprintf(&b, "\n  %*s | %*s^", len(number), "", len(cut)+termtext.Width(termtext.Line(before)), "")
	}
	b.WriteString("\n  fix: " + termtext.Line(f.Fix))
	return b.String()
}

// Report is the outcome of validating one file.
type Report struct {
	File  string
	Stage Stage // the last stage that ran
	// Errors and Warnings are in the order of their places in the file.
	Errors, Warnings []Finding
	// Omitted counts the findings left out after the first 1,000 of their code.
	Omitted int
}

// Err returns an [*InvalidError] if the report has errors, and otherwise nil.
func (r Report) Err() error {
	if len(r.Errors) == 0 {
		return nil
	}
	return &InvalidError{Report: r}
}

// String renders each stage's outcome, the findings and their counts, in text
// that is safe for a terminal.
func (r Report) String() string {
	var b strings.Builder
	for stage := stageSchema; stage <= max(r.Stage, stageFlow); stage++ {
		outcome := "ok"
		if stage > r.Stage {
			outcome = "skipped"
		} else if stage == r.Stage && len(r.Errors) > 0 {
			outcome = "failed"
		}
		fmt.Fprintf(&b, "stage %d (%s): %s\n", stage, stage, outcome)
	}
	for _, f := range r.Errors {
		fmt.Fprintf(&b, "\n%s\n", f.render("error "))
	}
	for _, f := range r.Warnings {
		fmt.Fprintf(&b, "\n%s\n", f.render("warning "))
	}
	return b.String() + "\n" + r.summary()
}

func (r Report) summary() string {
	verdict := "is valid"
	if len(r.Errors) > 0 && r.Stage == stageHost {
		verdict = "cannot run here"
	} else if len(r.Errors) > 0 {
		verdict = "is not valid"
	}
	s := fmt.Sprintf("%s %s: %s, %s", termtext.Line(r.File), verdict,
		plural(len(r.Errors), "error"), plural(len(r.Warnings), "warning"))
	if r.Omitted > 0 {
		s += fmt.Sprintf(", and %d more of the same kinds", r.Omitted)
	}
	return s
}

// MarshalJSON writes {valid, file, stage, errors, warnings, omitted}. The lists
// are never null, and the text is safe for a terminal.
func (r Report) MarshalJSON() ([]byte, error) {
	text, err := json.Marshal(struct {
		Valid    bool      `json:"valid"`
		File     string    `json:"file"`
		Stage    Stage     `json:"stage"`
		Errors   []Finding `json:"errors"`
		Warnings []Finding `json:"warnings"`
		Omitted  int       `json:"omitted"`
	}{len(r.Errors) == 0, r.File, r.Stage, orEmpty(r.Errors), orEmpty(r.Warnings), r.Omitted})
	return termtext.JSON(text), err
}

// InvalidError is the error for a file with at least one error finding.
type InvalidError struct {
	Report Report
}

// Error renders the first ten errors, in text that is safe for a terminal.
func (e *InvalidError) Error() string {
	const shown = 10
	parts := []string{e.Report.summary()}
	for i, f := range e.Report.Errors {
		if i == shown {
			parts = append(parts, fmt.Sprintf("... and %d more", len(e.Report.Errors)-shown))
			break
		}
		parts = append(parts, f.String())
	}
	return strings.Join(parts, "\n")
}

// Is reports whether target is the [Code] of one of the errors.
func (e *InvalidError) Is(target error) bool {
	code, ok := target.(Code)
	return ok && slices.ContainsFunc(e.Report.Errors, func(f Finding) bool { return f.Code == code })
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// orEmpty keeps a nil list from becoming a JSON null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
