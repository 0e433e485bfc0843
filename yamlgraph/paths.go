package yamlgraph

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// The limits of an artifact's path, which every common file system can hold.
const (
	maxNameSize  = 240 // bytes, of the usual 255, so that ".edited-1" still fits
	maxPathSize  = 1000
	maxPathDepth = 32
)

// unsafePathPattern matches a path that could leave its folder on some system,
// or that names no file. The JSON Schema uses it too.
const unsafePathPattern = `^/|^[A-Za-z]:|\\|(^|/)\.\.(/|$)|(^|/)\.?$|[\x00-\x1f\x7f]`

var unsafePath = regexp.MustCompile(unsafePathPattern)

// checkPathSize refuses a clean path that is past a limit.
func checkPathSize(file string) error {
	if len(file) > maxPathSize || strings.Count(file, "/") >= maxPathDepth {
		return fmt.Errorf("%s is past the limit of %d bytes or %d levels", quoted(file), maxPathSize, maxPathDepth)
	}
	for name := range strings.SplitSeq(file, "/") {
		if len(name) > maxNameSize {
			return fmt.Errorf("the name %s is longer than the limit of %d bytes", quoted(name), maxNameSize)
		}
	}
	return nil
}

// checkPathOn refuses a clean path that a system has no way to spell. Only Windows
// has such paths, and they work elsewhere, so they are a matter for the host stage.
func checkPathOn(system, file string) error {
	if system == "windows" && (strings.ContainsAny(file, `<>:"|?*`) || !filepath.IsLocal(file)) {
		return fmt.Errorf(`%s cannot be a file on Windows, which reserves <>:"|?* and names such as NUL`, quoted(file))
	}
	return nil
}

// foldPath returns one spelling for all the paths that some file system takes for
// the same. macOS ignores case and Unicode form. Windows ignores case, and the dots
// and spaces at the end of a name.
func foldPath(file string) string {
	names := strings.Split(cases.Fold().String(norm.NFD.String(file)), "/")
	for i, name := range names {
		names[i] = strings.TrimRight(name, ". ")
	}
	return norm.NFD.String(strings.Join(names, "/"))
}

// foldersOf returns the folders around a clean path, outermost first.
func foldersOf(file string) []string {
	var folders []string
	for i := range len(file) {
		if file[i] == '/' {
			folders = append(folders, file[:i])
		}
	}
	return folders
}

// A pathUse is what one folded path is used for.
type pathUse struct {
	File     string `json:"file"`   // the artifact that uses it, as that was spelled
	IsFolder bool   `json:"folder"` // it is a folder around File, and not File itself
}

// usesOf returns the uses that saving a file makes, by folded path.
func usesOf(file string) pathUses {
	folded := foldPath(file)
	uses := pathUses{folded: {File: file}}
	for _, folder := range foldersOf(folded) {
		uses[folder] = pathUse{File: file, IsFolder: true}
	}
	return uses
}

// clash says why one path cannot have both uses, or returns nil if it can.
func (u pathUse) clash(earlier pathUse) error {
	switch {
	case u.IsFolder && earlier.IsFolder, u == earlier:
		return nil
	case u.IsFolder:
		return fmt.Errorf("%s needs a folder where the artifact %s is a file", quoted(u.File), quoted(earlier.File))
	case earlier.IsFolder:
		return fmt.Errorf("%s would be a file where the artifact %s needs a folder", quoted(u.File), quoted(earlier.File))
	}
	return fmt.Errorf("%s and the artifact %s are one file on macOS or Windows", quoted(u.File), quoted(earlier.File))
}

// pathUses holds uses by folded path.
type pathUses map[string]pathUse

// admits says why a clean path cannot be saved beside those in p, if it cannot.
func (p pathUses) admits(file string) error {
	if err := checkPathSize(file); err != nil {
		return err
	}
	// At most one use can clash, since nothing in p lies below a file.
	for folded, use := range usesOf(file) {
		if earlier, taken := p[folded]; taken {
			if err := use.clash(earlier); err != nil {
				return err
			}
		}
	}
	return nil
}

// add records a path if p admits it.
func (p pathUses) add(file string) error {
	if err := p.admits(file); err != nil {
		return err
	}
	maps.Copy(p, usesOf(file))
	return nil
}

// A declaredPath is a place where the file names an artifact.
type declaredPath struct {
	file string // clean
	at   position
	node string // empty for finalize.artifact
}

// declaredPaths returns the first mention of each artifact, with the result last.
func declaredPaths(w *Workflow) []declaredPath {
	var all []declaredPath
	seen := map[string]bool{}
	mention := func(v *value, node string) {
		if v == nil {
			return
		}
		file := path.Clean(v.text)
		if !seen[file] {
			seen[file] = true
			all = append(all, declaredPath{file: file, at: v.valueAt, node: node})
		}
	}
	for _, n := range w.root.get("nodes").all() {
		mention(n.get("artifacts", "primary"), n.get("id").text)
	}
	mention(w.root.get("finalize", "artifact"), "")
	return all
}

// checkPaths reports artifacts that could not all be saved in one folder, on one
// system or another. A run may be resumed on any.
func checkPaths(c *collector, w *Workflow) {
	uses := pathUses{}
	for _, d := range declaredPaths(w) {
		if err := uses.add(d.file); err != nil {
			c.errorf(CodeUnusableArtifactPath, d.at, d.node, "%v", err).
				fix("choose another path; to replace an artifact, spell its path exactly alike")
		}
	}
}

// checkHostPaths reports artifacts that the given system cannot name.
func checkHostPaths(c *collector, w *Workflow, system string) {
	for _, d := range declaredPaths(w) {
		if err := checkPathOn(system, d.file); err != nil {
			c.errorf(CodeUnusableArtifactPath, d.at, d.node, "%v", err).fix("choose another path")
		}
	}
}
