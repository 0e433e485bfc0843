package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/superstep/superstep/agent"
)

const (
	maxFile  = 1 << 20 // bytes; larger files are left out
	maxHits  = 20
	maxQuote = 200 // characters of a line that is found
	pageSize = 80  // lines
)

var citation = regexp.MustCompile(`\[[^\[\]\n]+:\d+\]`)

type search struct {
	Words []string `json:"words" minItems:"1" maxItems:"4" minLength:"2" jsonschema:"a line is found if it has all of these, in any case"`
}

type passage struct {
	Path string `json:"path"`
	Line int    `json:"line" minimum:"1" jsonschema:"the first line to show"`
}

func searchTool(files fs.FS) *agent.Tool {
	return agent.NewTool("files.search", "Find lines in the files.", func(ctx context.Context, s search) (string, error) {
		var hits []string
		err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.IsDir() && hidden(path):
				return fs.SkipDir
			case len(hits) >= maxHits:
				return fs.SkipAll
			case entry.Type().IsRegular():
				hits = append(hits, linesWith(files, path, s.Words)...)
			}
			return ctx.Err()
		})
		if len(hits) >= maxHits {
			hits = append(hits[:maxHits], "There may be more. Add a word to narrow the search.")
		}
		if len(hits) == 0 {
			return "Nothing was found.", err
		}
		return strings.Join(hits, "\n"), err
	}).ReadOnly()
}

// linesWith quotes the lines of a file that have all the words. A file that cannot be
// read as text has none.
func linesWith(files fs.FS, path string, words []string) []string {
	lines, _ := linesOf(files, path)
	var hits []string
	for i, line := range lines {
		lower := strings.ToLower(line)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(lower, strings.ToLower(word)) }) {
			hits = append(hits, fmt.Sprintf("[%s:%d] %.*s", path, i+1, maxQuote, strings.TrimSpace(line)))
		}
	}
	return hits
}

func readTool(files fs.FS) *agent.Tool {
	return agent.NewTool("files.read", "Read a page of a file.", func(_ context.Context, p passage) (string, error) {
		lines, err := linesOf(files, p.Path)
		if err != nil {
			return "", err
		}
		if p.Line > len(lines) {
			return "", fmt.Errorf("the file has %d lines", len(lines))
		}
		var page strings.Builder
		for n := p.Line; n < p.Line+pageSize && n <= len(lines); n++ {
			fmt.Fprintf(&page, "%d: %s\n", n, lines[n-1])
		}
		return page.String(), nil
	}).ReadOnly()
}

// exists reports whether a place, written as path:line, is in the files.
func exists(files fs.FS, place string) bool {
	colon := strings.LastIndex(place, ":")
	line, _ := strconv.Atoi(place[colon+1:])
	lines, _ := linesOf(files, place[:colon])
	return 1 <= line && line <= len(lines)
}

// hidden keeps such files as .env and .git/config from the model.
func hidden(path string) bool { return path != "." && strings.Contains("/"+path, "/.") }

func linesOf(files fs.FS, path string) ([]string, error) {
	if hidden(path) {
		return nil, errors.New("hidden files are not read")
	}
	f, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFile || !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not a text file of at most 1 MiB")
	}
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines, nil
}
