package superstep_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/superstep/superstep"

// A package imports only its own layer and those before it.
var layers = []string{"reducer", "state", "checkpoint", "memory", "graph", "budget", "hitl", "runner", "agent", "yamlgraph", "contrib", "cmd", "examples"}

// core is the layers whose top package links only the standard library and golang.org/x/sync.
var core = layers[:7]

type goPackage struct {
	ImportPath, Name, Dir, Doc string
	Deps                       []string
}

func goCommand(t *testing.T, dir string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return out
}

func packages(t *testing.T) (all []goPackage) {
	t.Helper()
	for dec := json.NewDecoder(bytes.NewReader(goCommand(t, ".", "list", "-json=ImportPath,Name,Dir,Doc,Deps", "./..."))); dec.More(); {
		var p goPackage
		if err := dec.Decode(&p); err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	return all
}

// folder returns the top folder of one of the module's packages, or "".
func folder(path string) string {
	if rest, ok := strings.CutPrefix(path, module+"/"); ok {
		top, _, _ := strings.Cut(rest, "/")
		return top
	}
	return ""
}

func TestImportsPointOneWay(t *testing.T) {
	for _, p := range packages(t) {
		own := folder(p.ImportPath)
		if own == "" || own == "internal" { // these count through the packages that link them
			continue
		}
		if !slices.Contains(layers, own) {
			t.Errorf("%s is in no layer", p.ImportPath)
		}
		for _, dep := range p.Deps {
			if slices.Index(layers, folder(dep)) > slices.Index(layers, own) {
				t.Errorf("%s links %s, which is above it", p.ImportPath, dep)
			}
			if folder(dep) == "yamlgraph" && own == "contrib" {
				t.Errorf("%s links yamlgraph, which is optional", p.ImportPath)
			}
			host, _, _ := strings.Cut(dep, "/")
			if slices.Contains(core, strings.TrimPrefix(p.ImportPath, module+"/")) && strings.Contains(host, ".") && folder(dep) == "" && !strings.HasPrefix(dep, "golang.org/x/sync/") {
				t.Errorf("%s is in the core, but links %s", p.ImportPath, dep)
			}
		}
	}
}

func TestPublicPackagesHaveADocAndAnExample(t *testing.T) {
	for _, p := range packages(t) {
		if p.Doc == "" {
			t.Errorf("%s has no doc comment", p.ImportPath)
		}
		if p.Name == "main" || strings.Contains(p.ImportPath, "/internal") {
			continue
		}
		tests, err := filepath.Glob(filepath.Join(p.Dir, "*_test.go"))
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(tests, func(file string) bool {
			text, _ := os.ReadFile(file)
			return bytes.Contains(text, []byte("\nfunc Example"))
		}) {
			t.Errorf("%s has no Example", p.ImportPath)
		}
	}
}
