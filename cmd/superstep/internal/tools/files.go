// Package tools holds the command's built-in tools for reading files and
// searching the web.
package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/superstep/superstep/agent"
	"github.com/superstep/superstep/internal/termtext"
)

const (
	maxFileSize = 8 << 20
	pageSize    = 32 << 10 // bytes of a file in one result
	maxMatches  = 50
	maxVisited  = 50_000 // files and folders in one search
)

var errTooLarge = fmt.Errorf("the file is larger than the limit of %d MiB", maxFileSize>>20)

// A folder is what the file tools may see: its regular files, less the hidden,
// the private and whatever is behind a symbolic link.
type folder struct {
	path    string
	private []string
}

// Files returns file.search and file.read, confined to dir.
func Files(dir string, private []string) []*agent.Tool {
	f := folder{dir, private}
	return []*agent.Tool{
		agent.NewTool("file.search", "Find lines, and file names, that hold every word of a query in the user's text files.", f.search).Repeatable(),
		agent.NewTool("file.read", "Read one of the user's text files.", f.read).Repeatable(),
	}
}

// A view is a folder that is open for one call.
type view struct {
	*os.Root
	private []fs.FileInfo
}

func (f folder) open() (view, error) {
	root, err := os.OpenRoot(f.path)
	v := view{Root: root}
	for _, name := range f.private {
		if info, err := os.Stat(name); err == nil {
			v.private = append(v.private, info)
		}
	}
	return v, err
}

// admits reports whether a name may be seen, given that its folder may.
func (v view) admits(name string) (bool, error) {
	if strings.HasPrefix(path.Base(name), ".") {
		return false, nil
	}
	info, err := v.Lstat(name)
	if err != nil {
		return false, err
	}
	private := slices.ContainsFunc(v.private, func(p fs.FileInfo) bool { return os.SameFile(p, info) })
	return !private && (info.IsDir() || info.Mode().IsRegular()), nil
}

func (v view) text(name string) (string, error) {
	file, err := v.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return ReadText(file)
}

// ReadText reads a text file in UTF-8, or in UTF-16 with a byte order mark.
func ReadText(file *os.File) (string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	switch {
	case err != nil:
		return "", err
	case len(text) > maxFileSize && bytes.IndexByte(text, 0) < 0:
		return "", errTooLarge
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return "", errors.New("the file is not text in UTF-8 or UTF-16")
	}
	return string(text), nil
}

type readArgs struct {
	Path   string `json:"path" jsonschema:"a relative path with slashes, as file.search gives it"`
	Offset uint32 `json:"offset,omitzero" jsonschema:"where to go on in a long file, as the last result said"`
}

func (f folder) read(_ context.Context, args readArgs) (string, error) {
	name := path.Clean(args.Path)
	if !fs.ValidPath(name) || strings.Contains(name, `\`) {
		return "", fmt.Errorf("%q is not inside the folder; give a relative path with slashes", args.Path)
	}
	v, err := f.open()
	if err != nil {
		return "", err
	}
	defer v.Close()
	walked := ""
	for part := range strings.SplitSeq(name, "/") {
		walked = path.Join(walked, part)
		ok, err := v.admits(walked)
		if err != nil {
			return "", err
		}
		if !ok {
			return "", fmt.Errorf("%q may not be read: it is hidden, private, a link or no regular file", walked)
		}
	}
	text, err := v.text(name)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	start := runeStart(text, int(min(args.Offset, maxFileSize)))
	if end := runeStart(text, start+pageSize); end < len(text) {
		return fmt.Sprintf("%s\n[The file goes on: read it with offset %d.]", text[start:end], end), nil
	}
	return text[start:], nil
}

// runeStart returns the start of the character at i, or the end of text.
func runeStart(text string, i int) int {
	if i >= len(text) {
		return len(text)
	}
	for !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}

type searchArgs struct {
	Query string `json:"query" jsonschema:"a few words, in any case; empty to list the files"`
}

func (f folder) search(ctx context.Context, args searchArgs) (string, error) {
	v, err := f.open()
	if err != nil {
		return "", err
	}
	defer v.Close()
	words := strings.Fields(strings.ToLower(args.Query))
	var found []string
	visited := 0
	err = fs.WalkDir(v.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "." {
			return err
		}
		visited++
		if visited > maxVisited || len(found) > maxMatches {
			return fs.SkipAll
		}
		admitted, _ := v.admits(name) // what cannot be read is passed over
		ok := admitted && err == nil
		switch {
		case !ok && entry.IsDir():
			return fs.SkipDir
		case ok && !entry.IsDir():
			found = append(found, v.matches(name, words)...)
		}
		return ctx.Err()
	})
	switch {
	case err != nil:
		return "", err
	case len(found) > maxMatches:
		found = append(found[:maxMatches], "[There are more matches: narrow the query.]")
	case visited > maxVisited:
		found = append(found, fmt.Sprintf("[Only the first %d files were searched.]", maxVisited))
	case len(found) == 0:
		return "No line or file name holds all of those words.", nil
	}
	return strings.ToValidUTF8(strings.Join(found, "\n"), "\ufffd"), nil
}

func (v view) matches(name string, words []string) (found []string) {
	holds := func(text string) bool {
		text = strings.ToLower(text)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}
	if holds(name) {
		found = append(found, name)
	}
	if len(words) == 0 {
		return found
	}
	text, err := v.text(name)
	if err != nil {
		// Silence would say that the words are not in it.
		if errors.Is(err, errTooLarge) {
			found = append(found, fmt.Sprintf("[%s was not searched: %v.]", name, err))
		}
		return found
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if len(found) <= maxMatches && holds(line) {
			found = append(found, fmt.Sprintf("%s:%d: %s", name, number, termtext.Clip(strings.TrimSpace(line), 300)))
		}
	}
	return found
}
