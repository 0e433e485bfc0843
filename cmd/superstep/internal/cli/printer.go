package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/superstep/superstep/internal/termtext"
)

// A printer escapes all that it prints, so no text can act on the terminal or
// start a line of its own.
type printer struct{ w io.Writer }

func (p printer) linef(format string, args ...any) {
	fmt.Fprintln(p.w, termtext.Line(fmt.Sprintf(format, args...)))
}

func (p printer) blank() { fmt.Fprintln(p.w) }

// heading starts a section.
func (p printer) heading(text string) {
	p.blank()
	p.linef("%s", text)
}

// block prints text of many lines, each behind a bar.
func (p printer) block(indent, text string) {
	fmt.Fprintln(p.w, strings.TrimSuffix(termtext.Block(strings.TrimSuffix(text, "\n"), indent+"| "), "\n"))
}

// table prints rows in columns.
func (p printer) table(indent string, rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], termtext.Width(termtext.Line(cell)))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			cell = termtext.Line(cell)
			line += cell + strings.Repeat(" ", widths[i]-termtext.Width(cell)+2)
		}
		fmt.Fprintln(p.w, strings.TrimRight(line, " "))
	}
}

// brief returns the start of text, on one line.
func brief(text string, length int) string {
	return termtext.Clip(strings.Join(strings.Fields(text), " "), length)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// section prints a table under a heading, unless it is empty.
func (p printer) section(heading string, rows [][]string) {
	if len(rows) > 0 {
		p.heading(heading)
		p.table("  ", rows)
	}
}
