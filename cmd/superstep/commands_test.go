package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/yamlgraph"
)

// corpora runs test on our folder of files with known findings, and on the format's own.
func corpora(t *testing.T, test func(t *testing.T, file string, want outcome)) {
	each := func(t *testing.T, dir string) {
		for name, want := range decode[map[string]outcome](t, readFile(t, filepath.Join(dir, "expected.json"))) {
			test(t, filepath.Join(dir, name), want)
		}
	}
	t.Run("ours", func(t *testing.T) { each(t, absolute(t, "../../yamlgraph/testdata")) })
	t.Run("shared", func(t *testing.T) { each(t, shared(t, ".")) })
}

type outcome struct{ Errors, Warnings []string }

func TestValidate(t *testing.T) {
	corpora(t, func(t *testing.T, file string, want outcome) {
		got := decode[struct {
			Valid            bool
			Errors, Warnings []struct{ Code string }
		}](t, newShell(t).run(min(len(want.Errors), 1), "pattern", "validate", file, "--format", "json").stdout)
		codes := func(findings []struct{ Code string }) []string {
			all := []string{}
			for _, f := range findings {
				all = append(all, f.Code)
			}
			slices.Sort(all)
			return slices.Compact(all)
		}
		expect.Equal(t, outcome{codes(got.Errors), codes(got.Warnings)}, want)
		expect.Equal(t, got.Valid, len(want.Errors) == 0)
	})
}

func TestRehearsalWalksEveryValidFile(t *testing.T) {
	corpora(t, func(t *testing.T, file string, want outcome) {
		if len(want.Errors) == 0 {
			sh := newShell(t)
			r, _ := sh.finish("graph", "run", file, "--task", "t", "--model", "rehearsal", "--allow-unknown-fields")
			expect.Contains(t, sh.read(r.Result), "[rehearsal]")
		}
	})
}

func TestRehearsal(t *testing.T) {
	sh, web := newShell(t), serve(t)
	sh.env = append(sh.env, "SEARXNG_URL="+web.search.URL, "SUPERSTEP_MODEL=openai:m")
	r := sh.report(3, "graph", "run", example(t, "web_research_blog"), "--task", "t", "--model", "rehearsal")
	expect.Equal(t, []int{len(r.Items), r.Items[0].BudgetLeft["calls"]}, []int{3, 9})
	expect.Contains(t, sh.run(2, "graph", "resume", r.RunID, "--execute", "--model", "ollama:m").stderr, "start a new run")
	sh.run(0, "approve", "accept-all", "--run-id", r.RunID)
	sh.run(0, "approve", "accept-all", "--run-id", r.RunID, "--execute")
	expect.Equal(t, len(sh.events(r.RunID, yamlgraph.EventToolCall)), 3)
	expect.Contains(t, sh.run(0, "graph", "resume", r.RunID, "--execute").stdout, "Rehearsal "+r.RunID+" completed.")
	expect.Equal(t, sh.completions(r.RunID), map[string]int{"find_sources": 1, "write_post": 1, "editor": 2, "rewrite": 1})
	expect.Equal(t, web.searched(), nil)
}

func TestInterrupts(t *testing.T) {
	sh := newShell(t)
	sh.write("flow.yaml", oneNode("interrupt_before: true, interrupt_after: true")+"checkpointer: memory\n")
	expect.Contains(t, sh.run(3, "graph", "run", "flow.yaml", "--task", "t", "--model", "rehearsal").stdout, "paused before only")
	id := sh.runs("list")[0].RunID
	expect.Contains(t, sh.run(3, "graph", "resume", id, "--execute").stdout, "paused after only")
	expect.Equal(t, sh.run(0, "graph", "resume", id, "--execute", "--quiet").stderr, "")
}

func TestExecutingAnApprovalPassesNoInterrupt(t *testing.T) {
	sh := newShell(t, "SUPERSTEP_MODEL=rehearsal")
	sh.write("flow.yaml", oneNode("interrupt_after: true, runner: {mode: plan, min_proposals: 1}")+"checkpointer: true\n")
	id := sh.report(3, "graph", "run", "flow.yaml", "--task", "t").RunID
	sh.run(0, "approve", "accept-all", "--run-id", id, "--execute")
	expect.Contains(t, sh.run(3, "graph", "resume", id, "--execute").stdout, "paused after only")
	sh.run(0, "graph", "resume", id, "--execute")
}

func inUTF16(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		encoded = binary.LittleEndian.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	sh := newShell(t)
	clean := strings.Replace(readFile(t, example(t, "web_research_blog")), "Search the web", "웹을 검색하고", 1)
	compile := func(text string) string {
		sh.write("flow.yaml", text)
		return regexp.MustCompile(`"compiled_at".*`).ReplaceAllString(sh.run(0, "graph", "compile", "flow.yaml").stdout, "")
	}
	want, crlf := compile(clean), strings.ReplaceAll(clean, "\n", "\r\n")
	expect.Contains(t, want, "웹을 검색하고")
	expanded := strings.Replace(clean, "runner: *offline", "runner: {exclude_tools: [web.search, web.fetch, file.write]}", 1)
	for _, text := range []string{"\ufeff" + clean, crlf, expanded, strings.ReplaceAll(clean, "when: true", `when: "true"`), inUTF16(crlf)} {
		expect.Equal(t, compile(text), want)
	}
	sh.write(".superstep/settings.yaml", inUTF16("# 설정\r\nmodel: rehearsal\r\n"))
	sh.finish("graph", "run", "flow.yaml", "--task", "t")

	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, says := range map[string]string{
		strings.Replace(oneNode(""), "  - {id", "\t- {id", 1): "flow.yaml:6:1: error YAML_PARSE_ERROR: this line is indented with a tab",
		oneNode("") + "version: 2\n":                          `flow.yaml:10:1: error YAML_PARSE_ERROR: the key "version" is repeated`,
		strings.Replace(oneNode(""), "edges", "egdes", 1):     `did you mean "edges"`,
		bomb:                       "aliases expand past the limit",
		strings.Repeat("#", 5<<20): "larger than the limit",
	} {
		sh.write("flow.yaml", text)
		expect.Contains(t, sh.run(1, "graph", "validate", "flow.yaml").stdout, says)
		expect.Equal(t, sh.run(1, "graph", "compile", "flow.yaml").stdout, "")
	}
}

func TestInstalledWorkflows(t *testing.T) {
	sh := newShell(t)
	expect.Equal(t, sh.run(0, "graph", "list", "--format", "json").stdout, "[]\n")
	sh.write("my home/patterns/team/one.yml", oneNode(""))
	sh.write("my home/patterns/broken.yaml", "id: [")
	in := func(args ...string) []string { return append(args, "--dir", "my home") }
	expect.Contains(t, sh.run(0, in("pattern", "list")...).stdout, "t.one", "One node.", "not valid")
	expect.Contains(t, sh.run(0, in("graph", "show", "t.one")...).stdout, "only", "finalize", "saves out.md")
	expect.Contains(t, sh.run(1, in("graph", "show", "t.oen")...).stderr, `did you mean "t.one"`)
	expect.Contains(t, sh.run(0, in("graph", "draw", "t.one")...).stdout, "flowchart", "only")
	expect.Contains(t, sh.run(0, in("graph", "draw", "t.one", "--format", "dot")...).stdout, "digraph")
	expect.Contains(t, sh.run(0, in("graph", "draw", "t.one", "--format", "json")...).stdout, `"edges"`)
	for _, verb := range []string{"graph", "pattern"} {
		sh.run(0, in(verb, "compile", "t.one", "--out", "out/ir.json")...)
		expect.Contains(t, sh.read("out/ir.json"), `"graph_type": "`+verb+`"`)
	}
	sh.run(2, in("graph", "compile", "t.one", "--out", "my home/patterns/team/one.yml")...)
	expect.Contains(t, sh.run(0, "__complete", "graph", "run", "--dir", "my home", "t.").stdout, "t.one\tOne node.")

	r := sh.report(3, in("graph", "run", example(t, "human_gate"), "--task", "t", "--model", "rehearsal")...)
	expect.Contains(t, strings.ReplaceAll(r.NextCommands[0], `"`, "'"), "--dir 'my home'")
	expect.Contains(t, sh.run(0, "__complete", "graph", "resume", "--dir", "my home", "").stdout, r.RunID)
	expect.Contains(t, sh.run(1, "graph", "resume", r.RunID).stderr, "not found")
	sh.write("my home/patterns/again.yaml", oneNode(""))
	expect.Contains(t, sh.run(1, in("graph", "show", "t.one")...).stderr, "again.yaml", "one.yml")
	if _, err := os.Stat(filepath.Join(sh.dir, ".superstep")); err == nil {
		t.Error("a command that only reads made a folder")
	}
}

func TestBadUsage(t *testing.T) {
	sh := newShell(t)
	sh.write("flow.yaml", oneNode(""))
	for line, says := range map[string]string{
		"":                                         "Available Commands",
		"run flow.yaml --task t":                   `did you mean "superstep graph run"`,
		"graph valdate flow.yaml":                  `did you mean "superstep graph validate"`,
		"graph validate":                           "FILE is missing",
		"graph validate flow.yaml --format xml":    "text, json",
		"graph run flow.yaml":                      "--task",
		"graph run flow.yaml --task a b c":         "put quotes around",
		"graph run flow.yaml --task t":             "--model rehearsal",
		"graph run flow.yaml --task t --model gpt": "neither a provider",
		"graph run flow.yaml writer --task t":      `no profile "writer"`,
		"completion bsh":                           `did you mean "superstep completion bash"`,
		"approve list":                             "run-id",
		"approve accept --run-id x":                "item",
		"runs prune":                               "--older-than",
		"runs prune --older-than -1d":              "such as 30d",
		"ui --port 70000":                          "port",
	} {
		expect.Contains(t, sh.run(2, strings.Fields(line)...).stderr, says)
	}
	expect.Contains(t, sh.run(1, "graph", "validate", "missing.yaml").stderr, `no file "missing.yaml"`)
	expect.Contains(t, sh.run(1, "graph", "run", example(t, "web_research_blog"), "--task", "t", "--model", "ollama:m").stderr, "MISSING_TOOL", "--search-url")
	expect.Contains(t, sh.run(1, "graph", "run", "flow.yaml", "--task", "t", "--model", "anthropic:m").stderr, "ANTHROPIC_API_KEY")
	expect.Equal(t, len(sh.runs("list")), 0)
	for _, name := range []string{"bash", "zsh", "fish", "powershell"} {
		expect.Contains(t, sh.run(0, "completion", name).stdout, "superstep")
	}
}

func TestPrune(t *testing.T) {
	sh := newShell(t, "SUPERSTEP_MODEL=rehearsal")
	sh.write("flow.yaml", oneNode(""))
	ended := sh.report(0, "graph", "run", "flow.yaml", "--task", "t")
	paused := sh.report(3, "graph", "run", example(t, "human_gate"), "--task", "t")
	expect.Equal(t, len(sh.runs("list", "--limit", "1")), 1)
	expect.Equal(t, len(sh.runs("prune", "--older-than", "1d")), 0)
	expect.Equal(t, len(sh.runs("prune", "--older-than", "0", "--dry-run")), 1)
	sh.run(1, "runs", "prune", ended.RunID, "nosuchrun")
	sh.run(2, "runs", "prune", "--older-than", "0", "--project", "")
	expect.Equal(t, len(sh.runs("prune", ended.RunID, ended.RunID, "--dry-run")), 1)
	expect.Equal(t, len(sh.runs("list")), 2)
	expect.Equal(t, sh.runs("prune", "--older-than", "0")[0].RunID, ended.RunID)
	expect.Contains(t, sh.read(ended.Result), "[rehearsal]")
	expect.Equal(t, sh.runs("prune", "--older-than", "0", "--status", "paused", "--folders")[0].RunID, paused.RunID)
	left, _ := os.ReadDir(filepath.Join(sh.dir, ".superstep/runs"))
	expect.Equal(t, []int{len(left), len(sh.runs("list"))}, []int{1, 0})
}

func TestManualNamesEveryCommandAndFlag(t *testing.T) {
	sh, manual := newShell(t), readFile(t, "../../docs/cli.md")
	var visit func(path ...string)
	visit = func(path ...string) {
		help := sh.run(0, append(path, "--help")...).stdout
		for _, flag := range regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+)`).FindAllStringSubmatch(help, -1) {
			if !strings.Contains(manual, flag[1]) {
				t.Errorf("the manual lacks %s of %q", flag[1], path)
			}
		}
		_, commands, _ := strings.Cut(help, "Available Commands:\n")
		commands, _, _ = strings.Cut(commands, "\n\n")
		for line := range strings.Lines(commands) {
			next := append(slices.Clip(path), strings.Fields(line)[0])
			if !slices.Contains([]string{"help", "completion", "pattern"}, next[0]) {
				expect.Contains(t, manual, "`"+strings.Join(next, " "))
				visit(next...)
			}
		}
	}
	visit()
}
