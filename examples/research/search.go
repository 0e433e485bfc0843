package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
)

// The kinds of text, each with its own branch of the graph.
const (
	docs  = "docs" // prose, and comments in code
	code  = "code"
	tests = "tests"
)

const (
	maxFileSize  = 4 << 20
	maxLines     = 16 // of a passage
	maxLineBytes = 400
	maxPassages  = 12 // from one search
)

type library struct{ dir, report string }

type query struct {
	Terms []string `json:"terms"`
	// Needed, if set, keeps only passages that have all the terms of one of its groups.
	Needed [][]string `json:"needed,omitzero"`
}

type results struct {
	Files    int
	Passages []passage // best first
}

type passage struct {
	Kind, File  string
	First, Last int // line numbers
	Text        string
	Terms       []string // that it mentions
	Score       float64

	Counts []int `json:"-"` // of each of the query's terms
}

func (p passage) place() string { return fmt.Sprintf("%s:%d", p.File, p.First) }

func (p passage) covers(group []string) bool {
	return !slices.ContainsFunc(group, func(term string) bool { return !slices.Contains(p.Terms, term) })
}

// search ranks passages by the terms that they mention. A term counts for more
// if few files have it, and so does a passage whose file or path has the others.
func (l library) search(ctx context.Context, kind string, q query) (r results, err error) {
	filesWith, inFile := make([]int, len(q.Terms)), map[string][]int{}
	err = l.read(ctx, kind == tests, func(name, text string) {
		r.Files++
		counts, matched := countTerms(text, q.Terms)
		for i, n := range counts {
			filesWith[i] += min(n, 1)
		}
		if len(matched) == 0 {
			return
		}
		inFile[name] = counts
		for _, p := range split(name, text, kind) {
			p.Counts, p.Terms = countTerms(p.Text, q.Terms)
			if len(p.Terms) > 0 && (q.Needed == nil || slices.ContainsFunc(q.Needed, p.covers)) {
				p.Text = strings.ToValidUTF8(strings.Clone(p.Text), "\ufffd")
				r.Passages = append(r.Passages, p)
			}
		}
	})
	for i := range r.Passages {
		p := &r.Passages[i]
		inPath, _ := countTerms(p.File, q.Terms)
		for t, n := range p.Counts {
			rarity := math.Log(1 + float64(r.Files)/float64(1+filesWith[t]))
			p.Score += rarity * (saturate(n, 0.5) + 0.5*saturate(inFile[p.File][t], 5) + 0.5*saturate(inPath[t], 0.5))
		}
		p.Counts = nil
	}
	slices.SortStableFunc(r.Passages, func(a, b passage) int { return cmp.Compare(b.Score, a.Score) })
	r.Passages = r.Passages[:min(len(r.Passages), maxPassages)]
	return r, err
}

// saturate rises from 0 towards 1, and is half way when n is half.
func saturate(n int, half float64) float64 { return float64(n) / (float64(n) + half) }

func countTerms(text string, terms []string) (counts []int, matched []string) {
	lower := strings.ToLower(text)
	for _, term := range terms {
		n := mentions(text, lower, term)
		if counts = append(counts, n); n > 0 {
			matched = append(matched, term)
		}
	}
	return counts, matched
}

// read visits the text files that are tests, or those that are not. It leaves out
// hidden, vendored, linked and unreadable ones, and this program's own report.
func (l library) read(ctx context.Context, wantTests bool, visit func(name, text string)) error {
	root := os.DirFS(l.dir)
	report, _ := os.Stat(l.report)
	return fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return ctx.Err()
		}
		hidden := strings.HasPrefix(entry.Name(), ".")
		if entry.IsDir() && (hidden || entry.Name() == "vendor" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if hidden || !entry.Type().IsRegular() || isTest(name) != wantTests {
			return nil
		}
		if info, err := entry.Info(); err != nil || info.Size() > maxFileSize || os.SameFile(info, report) {
			return nil
		}
		if data, err := fs.ReadFile(root, name); err == nil && !slices.Contains(data[:min(len(data), 4096)], 0) {
			visit(name, strings.TrimPrefix(string(data), "\ufeff"))
		}
		return ctx.Err()
	})
}

func isTest(name string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("/_.-", r) }),
		func(word string) bool { return word == "test" || word == "tests" || word == "testdata" })
}

// split cuts a file at blank lines, and between comments and code.
func split(name, text, kind string) (passages []passage) {
	prose := slices.Contains([]string{".md", ".markdown", ".txt", ".rst", ".adoc", ".org", ""}, strings.ToLower(path.Ext(name)))
	var lines []string
	number, open := 0, ""
	flush := func() {
		if len(lines) > 0 && open == kind {
			passages = append(passages, passage{Kind: kind, File: name, First: number - len(lines), Last: number - 1, Text: strings.Join(lines, "\n")})
		}
		lines = lines[:0]
	}
	for line := range strings.Lines(text + "\n\n") {
		number++
		line = strings.TrimRight(line, " \t\r\n")
		is := code
		switch bare := strings.TrimLeft(line, " \t"); {
		case bare == "":
			is = ""
		case kind == tests:
			is = tests
		case prose || isComment(bare) && (open != code || bare == line): // an indented comment stays with its code
			is = docs
		}
		if is != open || len(lines) == maxLines {
			flush()
		}
		open, lines = is, append(lines, line[:min(len(line), maxLineBytes)])
	}
	return passages
}

func isComment(line string) bool {
	return slices.ContainsFunc([]string{"//", "# ", "/*", "* ", "-- "}, func(mark string) bool { return strings.HasPrefix(line, mark) })
}
