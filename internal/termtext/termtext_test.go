package termtext_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/superstep/superstep/internal/termtext"
)

func ExampleBlock() {
	fmt.Println(termtext.Block("rm -rf /\x1b[2K\rls\nApproved.", "| "))
	// Output:
	// | rm -rf /\x1b[2K\rls
	// | Approved.
}

func TestLineEscapes(t *testing.T) {
	for in, want := range map[string]string{
		"\x1b]52;c;aGk=\a":        `\x1b]52;c;aGk=\x07`,
		"a\r\nb\tc\bd\x00\x7f":    `a\r\nb\tc\x08d\x00\x7f`,
		"\u009b2J":                `\u009b2J`,
		"\x9b2J\xff":              `\x9b2J\xff`,
		"a\u202egnp.exe\u2066":    `a\u202egnp.exe\u2066`,
		"a\u200bb\u2028\ufeff":    `a\u200bb\u2028\ufeff`,
		"pay\u200dpal\u3164":      `pay\u200dpal\u3164`,
		"ok\U000e0041":            `ok\U000e0041`,
		"❤\ufe0f\ufe01\U000e0100": "❤\ufe0f" + `\ufe01\U000e0100`,
	} {
		if got := termtext.Line(in); got != want {
			t.Errorf("Line(%+q) = %+q, want %+q", in, got, want)
		}
	}
}

func TestOrdinaryTextIsUnchanged(t *testing.T) {
	for _, s := range []string{
		"", `C:\new "x"`, "웹 검색 + Judge", "שלום עולם", "می\u200cخواهم", "क्\u200dष", "e\u0301\u00a0\ufffd",
		"👩\u200d💻", "❤\ufe0f\u200d🔥",
	} {
		if got := termtext.Line(s); got != s {
			t.Errorf("Line(%+q) = %+q", s, got)
		}
	}
}

func TestBlockKeepsLayout(t *testing.T) {
	if got, want := termtext.Block("a\r\n\n\tb\n", "> "), "> a\n> \n> \tb\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestClipAndWidth(t *testing.T) {
	if got := termtext.Clip("한국어", 2) + termtext.Clip("한국어", 3); got != "한국...한국어" {
		t.Errorf("Clip gave %q", got)
	}
	for s, want := range map[string]int{"abc": 3, "한국 a": 6, "e\u0301": 1, "\u1112\u1161\u11ab": 2, "🚀": 2} {
		if got := termtext.Width(s); got != want {
			t.Errorf("Width(%q) = %d, want %d", s, got, want)
		}
	}
}

func FuzzSafe(f *testing.F) {
	for _, s := range []string{"\x1b[31m", "\xc2\x9b\x9b", "a\u202eb\x7f\U000e0041", "é\u200d\u200dé\r\n", "\xe2\x80"} {
		f.Add(s)
	}
	obeyed := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) }
	f.Fuzz(func(t *testing.T, s string) {
		plain, err := json.Marshal(s)
		if err != nil {
			t.Fatal(err)
		}
		line, safe := termtext.Line(s), termtext.JSON(plain)
		block := strings.NewReplacer("\n", "", "\t", "").Replace(termtext.Block(s, ""))
		for _, out := range []string{line, block, string(safe)} {
			if !utf8.ValidString(out) || strings.ContainsFunc(out, obeyed) {
				t.Errorf("%+q gave the unsafe %+q", s, out)
			}
		}
		if again := termtext.Line(line); again != line {
			t.Errorf("a second pass changed %+q to %+q", line, again)
		}
		var back string
		if err := json.Unmarshal(safe, &back); err != nil || back != string([]rune(s)) {
			t.Errorf("JSON changed %+q to %+q (%v)", s, back, err)
		}
	})
}
