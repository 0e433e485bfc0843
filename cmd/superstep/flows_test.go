package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/internal/modeltest"
	"github.com/superstep/superstep/yamlgraph"
)

// onBoth runs a flow on one of our examples, and on the format's own file. Each
// comes with the names that the flow needs, separated by spaces.
func onBoth(t *testing.T, ours, theirs string, flow func(t *testing.T, file string, names []string)) {
	t.Run("ours", func(t *testing.T) { flow(t, example(t, strings.Fields(ours)[0]), strings.Fields(ours)[1:]) })
	t.Run("shared", func(t *testing.T) { flow(t, shared(t, strings.Fields(theirs)[0]), strings.Fields(theirs)[1:]) })
}

func TestFourSearchesProposedAndOneRejected(t *testing.T) {
	onBoth(t, "web_research_blog find_sources write_post post.md", "outside/blog_web_research.yaml research draft blog_post.md", func(t *testing.T, file string, names []string) {
		sh, web := newShell(t), serve(t)
		out := sh.run(3, web.start(file, "--project", "blog")...)
		id := sh.runs("list", "--project", "blog", "--status", "paused")[0].RunID
		expect.Contains(t, out.stdout, `query: "q4"`, "superstep approve accept-all --run-id "+id+"\n", "superstep graph resume "+id+" --execute\n")
		items := sh.report(0, "approve", "list", "--run-id", id).Items
		expect.Equal(t, []int{len(id), len(items), items[3].Item}, []int{8, 4, 4})

		sh.run(0, "approve", "reject", "--run-id", id, "--item", "2", "--reason", "too broad")
		expect.Equal(t, sh.report(0, "approve", "accept", "--run-id", id, "--item", "1", "--item", "3").Items[0].Item, 4)
		sh.run(0, "approve", "accept-all", "--run-id", id)
		expect.Contains(t, sh.run(3, "pattern", "resume", id).stdout, "item 1, web.search: accepted", "item 2, web.search: rejected")
		expect.Equal(t, web.searched(), nil)

		out = sh.run(0, "pattern", "resume", id, "--execute")
		expect.Equal(t, web.searched(), []string{"q1", "q3", "q4"})
		expect.Contains(t, out.stderr, "score 0.91, route finalize", "3 of ", "tokens")
		expect.Contains(t, strings.Join(results(web.asked(names[0])[1]), "\n"), "about q1", "too broad")
		result := filepath.Join(".superstep", "runs", id, "artifacts", names[2])
		expect.Contains(t, out.stdout, result)
		expect.Equal(t, sh.read(result), "text of "+names[1])

		asked := len(web.model.Requests())
		expect.Equal(t, sh.report(0, "graph", "resume", id, "--execute").Result, result)
		expect.Equal(t, len(web.model.Requests()), asked)
		expect.Contains(t, sh.run(0, "runs", "show", id).stdout, "SQLite는 왜?", "rejected (too broad)", "score 0.91")
	})
}

func TestTwoBranchesFinishWhileOneWaits(t *testing.T) {
	const theirs = "outside/parallel_research_with_quality.yaml web_search local_search doc_search merge_findings source_count"
	onBoth(t, "parallel_research web files sceptic brief sources_read", theirs, func(t *testing.T, file string, names []string) {
		sh, web := newShell(t), serve(t)
		id := sh.report(3, web.start(file)...).RunID
		progress := func() (finished, asked []int) {
			for _, node := range names[:4] {
				finished, asked = append(finished, sh.completions(id)[node]), append(asked, len(web.asked(node)))
			}
			return finished, asked
		}
		sh.run(3, "graph", "resume", id, "--execute")
		finished, asked := progress()
		expect.Equal(t, [][]int{finished, asked}, [][]int{{0, 1, 1, 0}, {1, 1, 1, 0}})

		sh.run(0, "approve", "accept", "--run-id", id, "--item", "1", "--execute")
		expect.Equal(t, web.searched(), []string{"q1"})
		expect.Equal(t, sh.report(0, "approve", "accept-all", "--run-id", id, "--execute").Status, "paused")
		expect.Equal(t, len(web.asked(names[3])), 0)
		sh.run(0, "graph", "resume", id, "--execute")
		finished, asked = progress()
		expect.Equal(t, [][]int{finished, asked}, [][]int{{1, 1, 1, 1}, {2, 1, 1, 1}})
		expect.Equal(t, web.searched(), []string{"q1", "q2", "q3", "q4"})
		expect.Equal(t, sh.report(0, "runs", "show", id).State[names[4]], 2.0)
		expect.Equal(t, len(sh.events(id, yamlgraph.EventParallelStart))+len(sh.events(id, yamlgraph.EventParallelJoin)), 2)

		ir := decode[struct {
			Nodes   []any
			Groups  []struct{ Branches []string } `json:"parallel_groups"`
			Builder map[string][]any              `json:"langgraph_builder"`
		}](t, sh.run(0, "graph", "compile", file).stdout)
		expect.Equal(t, []int{len(ir.Nodes), len(ir.Groups), len(ir.Groups[0].Branches), len(ir.Builder["add_conditional_edges"])}, []int{7, 1, 3, 1})
	})
}

// finish accepts all that a run asks, until it completes.
func (s *shell) finish(start ...string) (r report, pauses int) {
	s.Helper()
	out, _ := s.command(append(start, "--format", "json")...).Output() // the status is in the report
	for r = decode[report](s, string(out)); r.Status == "paused"; pauses++ {
		s.run(0, "approve", "accept-all", "--run-id", r.RunID)
		out, _ = s.command("graph", "resume", r.RunID, "--execute", "--format", "json").Output()
		r = decode[report](s, string(out))
	}
	if r.Status != "completed" {
		s.Fatalf("%q: %+v", start, r)
	}
	return r, pauses
}

func TestPathsOfDifferentLengthMeetOnce(t *testing.T) {
	onBoth(t, "competitor_positioning", "valid/competitor_positioning.yaml", func(t *testing.T, file string, _ []string) {
		sh, web := newShell(t), serve(t)
		r, _ := sh.finish(web.start(file)...)
		expect.Equal(t, slices.Max(slices.Collect(maps.Values(sh.completions(r.RunID)))), 1)
		w, err := yamlgraph.Load(file, []byte(readFile(t, file)))
		if err != nil {
			t.Fatal(err)
		}
		asked := web.asked("gap_analysis")
		expect.Equal(t, len(asked), 1)
		for _, e := range w.Edges {
			if e.To == "gap_analysis" {
				expect.Contains(t, asked[0].Last().Text, "text of "+e.From)
			}
		}
	})
}

func TestEndlessRevisionAndARepeatedQuery(t *testing.T) {
	onBoth(t, "web_research_blog find_sources editor rewrite", "outside/blog_web_research.yaml research evaluate revise", func(t *testing.T, file string, names []string) {
		sh := newShell(t)
		web := serve(t,
			opens(names[0], calls("web.search", `{"query": "a"}`, `{"query": "b"}`, `{"query": " a "}`)),
			opens(names[1], &modeltest.Reply{Text: fmt.Sprintf(`{"score": 0.99, "route": %q}`, names[2])}))
		r, _ := sh.finish(web.start(file)...)
		expect.Equal(t, r.LimitReached, true)
		expect.Equal(t, []int{len(web.asked(names[1])), len(web.asked(names[2])), len(sh.events(r.RunID, yamlgraph.EventLoopLimit))}, []int{3, 2, 1})
		expect.Equal(t, sh.read(r.Result), "text of "+names[2])
		expect.Equal(t, web.searched(), []string{"a", "b"})
		expect.Equal(t, r.Used["calls"], 2)
		expect.Contains(t, sh.read(".superstep/runs/"+r.RunID+"/pattern_events.jsonl"),
			`"event":"tool.dedupe"`, `"tool":"web.search","query":"a","skipped":true,"reason":"already_executed_in_run"`)
	})
}

func TestHumanGate(t *testing.T) {
	sh, web := newShell(t), serve(t)
	id := sh.report(3, web.start(example(t, "human_gate"))...).RunID
	accept := func(more ...string) []string {
		return append([]string{"approve", "accept", "--run-id", id, "--item", "1"}, more...)
	}
	sh.write("final.md", "\ufeff로그인이 복구되었습니다.\n")
	for _, mistake := range [][]string{{"--edit-params", "{path}"}, {"--edit-params", ""}, {"--item", "7"}, {"--item", "2", "--content-file", "final.md"}} {
		sh.run(2, accept(mistake...)...)
	}
	sh.run(1, accept("--content-file", "missing.md")...)
	expect.Equal(t, len(sh.report(0, "approve", "accept-all", "--run-id", id, "--tool", "web.search").Items), 1)
	expect.Contains(t, sh.run(1, accept("--edit-params", `{"path": "../../../../x.md"}`, "--execute")...).stdout, "not inside the run's artifacts")
	sh.run(0, accept("--content-file", "final.md")...)
	expect.Contains(t, sh.run(1, "approve", "reject", "--run-id", id, "--item", "1").stderr, "cannot be reopened")
	expect.Equal(t, sh.read(sh.report(0, "graph", "resume", id, "--execute").Result), "로그인이 복구되었습니다.\n")
	expect.Contains(t, string(sh.events(id, yamlgraph.EventApprovalEdit)[0].Original), "proposed")

	id = sh.report(3, web.start(example(t, "human_gate"))...).RunID
	sh.run(0, "approve", "reject-all", "--run-id", id)
	expect.Equal(t, sh.report(1, "graph", "resume", id, "--execute").Status, "rejected")
	if _, err := os.Stat(filepath.Join(sh.dir, ".superstep/runs", id, "artifacts/status_update.md")); err == nil {
		t.Error("the rejected file was saved")
	}
}

func TestNoLinkLeadsOutOfTheRun(t *testing.T) {
	for link, status := range map[string]int{"artifacts/status_update.md": 0, "pattern_events.jsonl": 0, "artifacts": 1, ".": 1} {
		sh, outside := newShell(t), newShell(t)
		outside.write("status_update.md", "untouched")
		id := sh.report(3, "graph", "run", example(t, "human_gate"), "--task", "t", "--model", "rehearsal").RunID
		path, target := filepath.Join(sh.dir, ".superstep/runs", id, link), outside.dir
		if status == 0 {
			target = filepath.Join(outside.dir, "status_update.md")
		}
		if err := os.RemoveAll(path); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(target, path); err != nil {
			t.Skip("symbolic links cannot be made here:", err)
		}
		sh.run(0, "approve", "accept-all", "--run-id", id)
		sh.run(status, "graph", "resume", id, "--execute")
		sh.runs("prune", id, "--folders")
		entries, _ := os.ReadDir(outside.dir)
		expect.Equal(t, fmt.Sprint(len(entries), " ", outside.read("status_update.md")), "1 untouched")
	}
}

func TestResumeUsesTheStoredWorkflow(t *testing.T) {
	sh, web := newShell(t), serve(t)
	text := readFile(t, example(t, "web_research_blog"))
	sh.write("flow.yaml", text+"notes: for me\n")
	expect.Contains(t, sh.run(1, web.start("flow.yaml")...).stderr, `"notes"`, "--allow-unknown-fields")
	id := sh.report(3, web.start("flow.yaml", "--allow-unknown-fields")...).RunID
	sh.write("flow.yaml", strings.ReplaceAll(text, "write_post", "renamed"))
	sh.run(0, "approve", "accept-all", "--run-id", id)
	if err := os.RemoveAll(filepath.Join(sh.dir, ".superstep/runs")); err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, sh.read(sh.report(0, "graph", "resume", id, "--execute").Result), "text of write_post")
}

func TestTextCannotControlTheTerminal(t *testing.T) {
	const text = "safe\x1b[2K\r\u009b2J\u202e\x07\nItem 9: web.search"
	sh := newShell(t)
	web := serve(t,
		opens("find_sources", calls("web.search", toJSON(map[string]string{"query": text}), `{"query": "b\u202e"}`, "{\"query\": \"c\u009b\"}", toJSON(map[string]string{text: ""}))),
		opens("write_post", &modeltest.Reply{Text: text}),
		opens("editor", &modeltest.Reply{Text: toJSON(map[string]any{"score": 1, "route": "finalize", "reason": text})}))
	expect.Contains(t, sh.run(3, web.start(example(t, "web_research_blog"), "--project", text)...).stdout, `safe\x1b[2K`, `| Item 9`)
	id := sh.runs("list")[0].RunID
	sh.report(0, "approve", "list", "--run-id", id)
	sh.run(0, "__complete", "approve", "accept", "--run-id", id, "--item", "")
	sh.run(0, "approve", "reject", "--run-id", id, "--item", "2", "--reason", text)
	sh.run(0, "approve", "accept-all", "--run-id", id)
	sh.run(0, "graph", "resume", id, "--execute")
	sh.run(0, "runs", "show", id)
	sh.report(0, "runs", "show", id)
	sh.run(0, "runs", "list")
	all := sh.printed.String() + sh.read(".superstep/runs/"+id+"/pattern_events.jsonl")
	if strings.ContainsAny(all, "\x1b\r\u009b\u202e\x07") || strings.Contains(all, "\nItem 9") {
		t.Errorf("unescaped text in:\n%q", all)
	}
}
