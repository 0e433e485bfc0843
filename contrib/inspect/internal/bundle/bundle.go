// Package bundle joins the page's JavaScript modules into one, so that a browser fetches
// them at once and the page needs no build step.
//
// It reads only these forms, each at the start of a line, and refuses any other import or export:
//
//	import { a, b } from "./file.js";
//	export const a = …
//	export function b…
//	export async function c…
package bundle

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	importLine = regexp.MustCompile(`^import \{ (\w+(?:, \w+)*) \} from "\./([\w.-]+)";\s*$`)
	exportLine = regexp.MustCompile(`^export (?:const|function|async function) (\w+)`)
	otherLine  = regexp.MustCompile(`^(?:import|export)\b`)
)

// Join returns a module that does what the file named entry does, with all that it imports.
// Each file keeps a scope of its own.
func Join(files map[string][]byte, entry string) ([]byte, error) {
	j := joiner{files: files, exports: map[string][]string{}}
	j.out.WriteString("const __modules = {};\n")
	err := j.add(entry, nil)
	return j.out.Bytes(), err
}

type joiner struct {
	files   map[string][]byte
	exports map[string][]string // of each file that is in out
	out     bytes.Buffer
}

// add writes a file after those that it imports. importers are the files that led to it.
func (j *joiner) add(name string, importers []string) error {
	if _, added := j.exports[name]; added {
		return nil
	}
	chain := append(slices.Clip(importers), name)
	if slices.Contains(importers, name) {
		return fmt.Errorf("imports form a circle: %s", strings.Join(chain, ", "))
	}
	source, found := j.files[name]
	if !found {
		return fmt.Errorf("there is no file %s", name)
	}
	var body strings.Builder
	var exports []string
	for line := range strings.Lines(string(source)) {
		imported, exported := importLine.FindStringSubmatch(line), exportLine.FindStringSubmatch(line)
		switch {
		case imported != nil:
			names, from := imported[1], imported[2]
			if err := j.require(from, strings.Split(names, ", "), chain); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			fmt.Fprintf(&body, "const { %s } = __modules[%q];\n", names, from)
		case exported != nil:
			exports = append(exports, exported[1])
			body.WriteString(strings.TrimPrefix(line, "export "))
		case otherLine.MatchString(line):
			return fmt.Errorf("%s: this form is not supported: %s", name, strings.TrimSpace(line))
		default:
			body.WriteString(line)
		}
	}
	j.exports[name] = exports
	fmt.Fprintf(&j.out, "\n__modules[%q] = (() => {\n%s\nreturn { %s };\n})();\n", name, &body, strings.Join(exports, ", "))
	return nil
}

// require adds a file, and checks that it exports the names.
func (j *joiner) require(file string, names, importers []string) error {
	if err := j.add(file, importers); err != nil {
		return err
	}
	for _, name := range names {
		if !slices.Contains(j.exports[file], name) {
			return fmt.Errorf("%s does not export %s", file, name)
		}
	}
	return nil
}
