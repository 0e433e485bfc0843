package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"runtime"
	"strings"

	"github.com/superstep/superstep/internal/termtext"
)

// print writes value as JSON, or calls text.
func (a *app) print(value any, text func(printer)) error {
	if a.format != "json" {
		text(printer{a.out})
		return nil
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := a.out.Write(termtext.JSON([]byte(b.String())))
	return err
}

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

// command returns a command line that works on the same store as this one did.
func (a *app) command(words ...string) string {
	if a.dir != defaultDir {
		words = append(words, "--dir", a.dir)
	}
	line := "superstep"
	for _, word := range words {
		line += " " + quote(word)
	}
	switch {
	case a.postgres == "":
	case mayHoldPassword(a.postgres):
		line += ` --postgres "$` + postgresEnv + `"`
	default:
		line += " --postgres " + quote(a.postgres)
	}
	return line
}

func mayHoldPassword(dsn string) bool {
	u, err := url.Parse(dsn)
	if err != nil {
		return true
	}
	_, has := u.User.Password()
	return has || strings.Contains(strings.ToLower(dsn+u.Query().Encode()), "password")
}

var plainWord = regexp.MustCompile(`^[\w./:=@+-]+$`)

func quote(word string) string {
	switch {
	case plainWord.MatchString(word):
		return word
	case runtime.GOOS == "windows":
		return `"` + word + `"`
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// section prints a table under a heading, unless it is empty.
func (p printer) section(heading string, rows [][]string) {
	if len(rows) > 0 {
		p.heading(heading)
		p.table("  ", rows)
	}
}
