package yamlgraph_test

import (
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/yamlgraph"
)

func utf16Of(order binary.AppendByteOrder, text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func utf32Of(order binary.AppendByteOrder, text string) string {
	var b []byte
	for _, r := range text {
		b = order.AppendUint32(b, uint32(r))
	}
	return string(b)
}

// savings returns text as different editors would save it.
func savings(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"BOM":              "\ufeff" + text,
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"no final newline": strings.TrimSuffix(text, "\n"),
		"UTF-16LE":         utf16Of(binary.LittleEndian, "\ufeff"+crlf),
		"UTF-16BE":         utf16Of(binary.BigEndian, "\ufeff"+text),
		"UTF-16LE, no BOM": utf16Of(binary.LittleEndian, text),
		"UTF-16BE, no BOM": utf16Of(binary.BigEndian, text),
		"UTF-32LE":         utf32Of(binary.LittleEndian, "\ufeff"+text),
		"UTF-32BE, no BOM": utf32Of(binary.BigEndian, text),
	}
}

func TestHowAFileIsSavedChangesNothing(t *testing.T) {
	text := "# 주석\n" + draftWith("prompt:", "  system_append: |", "    첫 줄 🚀", "    שורה שנייה")
	want := load(t, text)
	if got := want.Nodes[0].SystemAppend; got != "첫 줄 🚀\nשורה שנייה\n" {
		t.Errorf("prompt = %q", got)
	}
	for name, saved := range savings(text) {
		if diff := cmp.Diff(want, load(t, saved), meaning()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	for _, path := range glob(t, "testdata/invalid/*.yaml") {
		text := read(t, path)
		want := report(t, text)
		for name, saved := range savings(text) {
			if diff := cmp.Diff(want, report(t, saved)); diff != "" {
				t.Errorf("%s as %s (-want +got):\n%s", path, name, diff)
			}
		}
	}
}

func TestHowAFileIsSpelledChangesNothing(t *testing.T) {
	want := load(t, base)
	for name, text := range map[string]string{
		"bare true":        edit(base, `"true"`, "true"),
		"capital True":     edit(base, `"true"`, "True"),
		"document markers": "---\n" + base + "...\n",
		"version":          "# note\n%YAML 1.2\n---\n" + base,
		"scalar alias":     edit(base, "primary: out.md", "primary: &out out.md", "artifact: out.md", "artifact: *out"),
		"merge":            edit(base, "- id: draft", "- &d\n    id: draft", "id: redo\n    kind: llm", "{<<: *d, id: redo, artifacts: null}"),
		"first merge wins": edit(base, "id: redo\n    kind: llm", "<<: [{<<: {kind: llm}}, {kind: judge, id: redo}]"),
		"empty sections":   draftWith("runner:", "reads_state:", "guardrails: {}", "interrupt_after: ~", "interrupt_before: no"),
		"standard tags":    edit(base, "category: test", "category: !!str test"),
		"tab after colon":  edit(base, "category: test", "category:\ttest"),
	} {
		if diff := cmp.Diff(want, load(t, text), meaning()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestUnicodeSeparatorsDoNotEndALine(t *testing.T) {
	w := load(t, draftWith("# a comment\u2028    runner: {mode: plan}", "prompt:", "  system_append: |", "    a\u2028b\u0085c\u2029d", "typo: 1"))
	if n := w.Nodes[0]; n.Mode != yamlgraph.ModeExecute || n.SystemAppend != "a\u2028b\u0085c\u2029d\n" {
		t.Errorf("got %+v", n)
	}
	if f := w.Report.Warnings[0]; f.Line != 12 || f.Source != "    typo: 1" {
		t.Errorf("got %#v", f)
	}
}

func TestCaretAllowsForWideAndEscapedText(t *testing.T) {
	got := report(t, draftWith("prompt: {system_append: \"한글\u202e\", x: 1}")).Warnings[0]
	lines := strings.Split(got.String(), "\n")
	want := []string{
		`  8 |     prompt: {system_append: "한글\u202e", x: 1}`,
		`    |                                           ^`,
	}
	if diff := cmp.Diff(want, lines[1:3]); diff != "" || got.Column != 36 {
		t.Errorf("column %d (-want +got):\n%s", got.Column, diff)
	}
}

func TestLongLineIsCutAroundTheFault(t *testing.T) {
	long := strings.Repeat("é", 5000)
	for _, f := range report(t, draftWith("prompt: {a: 1, system_append: "+long+", b: "+long+", c: 1}")).Warnings {
		lines := strings.Split(f.String(), "\n")
		marked := string([]rune(lines[1])[len(lines[2])-1])
		if len(f.String()) > 1000 || !strings.Contains(f.Message, `"`+marked+`"`) {
			t.Errorf("the caret is not under the field:\n%s", f)
		}
	}
}

func checkPrintable(t *testing.T, text string) {
	t.Helper()
	obeyed := func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl) }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, obeyed) {
		t.Errorf("unsafe for a terminal: %+q", text)
	}
}

func TestOutputIsSafeForATerminal(t *testing.T) {
	const nasty = `"\e[2J\x9b\r\nforged` + "\u202e\""
	w, err := yamlgraph.Load("a\x1b[31m\n.yaml", []byte(draftWith(nasty+": 1", "prompt: {system_append: "+nasty+"}")))
	if err != nil {
		t.Fatal(err)
	}
	asJSON, err := json.Marshal(w.Report)
	if err != nil {
		t.Fatal(err)
	}
	ir, err := w.IR(yamlgraph.IRGraph, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{w.Report.String(), w.CheckHost(yamlgraph.Host{}).Err().Error(), string(asJSON), string(ir)} {
		checkPrintable(t, text)
		if strings.Contains(text, "\nforged") || strings.Contains(text, "\n.yaml") {
			t.Errorf("the file's text began a line:\n%s", text)
		}
	}
}

func TestTextPastedFromAPageNamesItsCause(t *testing.T) {
	expect.Contains(t, report(t, "```yaml\n"+base+"```\n").String(), "code fence")
	expect.Contains(t, report(t, edit(base, "id: test", "id:\u00a0test")).String(), "no-break space")
	expect.Contains(t, report(t, edit(base, "id: draft", "id:\u00a0draft")).String(), "no-break space")
}
