package doccheck

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository = os.DirFS("../..")
	goBlock    = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	anyBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```|`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
)

// read returns the files with an extension, by path.
func read(t *testing.T, extension string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if err == nil && path.Ext(name) == extension {
			var data []byte
			data, err = fs.ReadFile(repository, name)
			files[name] = strings.ReplaceAll(string(data), "\r\n", "\n")
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("reading the %s files: found %d, error %v", extension, len(files), err)
	}
	return files
}

// squeeze drops blank lines and spacing. Each line gets a newline on both sides.
func squeeze(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			b.WriteString("\n" + strings.Join(words, " ") + "\n")
		}
	}
	return b.String()
}

func appears(block, source string) bool {
	for part := range strings.SplitSeq(block, "\n// ...\n") {
		var found bool
		if _, source, found = strings.Cut(source, part); !found {
			return false
		}
	}
	return true
}

func TestGoBlocksAreCompiled(t *testing.T) {
	var sources []string
	for _, text := range read(t, ".go") {
		sources = append(sources, squeeze(text))
	}
	for name, text := range read(t, ".md") {
		for _, match := range goBlock.FindAllStringSubmatch(text, -1) {
			block := squeeze(match[1])
			if !slices.ContainsFunc(sources, func(source string) bool { return appears(block, source) }) {
				t.Errorf("%s has a Go block that no Go file has:\n%s", name, match[1])
			}
		}
	}
}

func TestLinksResolve(t *testing.T) {
	pages := read(t, ".md")
	for name, text := range pages {
		for _, match := range link.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s: %v", name, match[1], err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), func(h []string) bool {
				return strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s links to %s, which has no such heading", name, match[1])
			}
		}
	}
}
