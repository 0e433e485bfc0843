package bundle_test

import (
	"strings"
	"testing"

	"github.com/superstep/superstep/contrib/inspect/internal/bundle"
)

func join(entry string) (string, error) {
	joined, err := bundle.Join(map[string][]byte{
		"app.js":  []byte(entry),
		"one.js":  []byte("export const one = 1;\r\nconst hidden = 0; // no line ending"),
		"two.js":  []byte("import { one } from \"./one.js\";\r\nexport async function two() { return one + one; }\n"),
		"back.js": []byte("import { app } from \"./app.js\";\n"),
	}, "app.js")
	return string(joined), err
}

func TestEachFileComesOnceAfterItsImports(t *testing.T) {
	got, err := join("import { two } from \"./two.js\";\nimport { one } from \"./one.js\";\ntwo(one);\n")
	want := `const __modules = {};

__modules["one.js"] = (() => {
const one = 1;
const hidden = 0; // no line ending
return { one };
})();

__modules["two.js"] = (() => {
const { one } = __modules["one.js"];
async function two() { return one + one; }

return { two };
})();

__modules["app.js"] = (() => {
const { two } = __modules["two.js"];
const { one } = __modules["one.js"];
two(one);

return {  };
})();
`
	if err != nil || strings.ReplaceAll(got, "\r", "") != want {
		t.Fatalf("got %v and\n%s", err, got)
	}
}

func TestWhatCannotBeJoinedIsRefused(t *testing.T) {
	for entry, want := range map[string]string{
		`import { hidden } from "./one.js";`:     "one.js does not export hidden",
		`import { a } from "./absent.js";`:       "app.js: there is no file absent.js",
		`import { a } from "./back.js";`:         "circle: app.js, back.js, app.js",
		`import { one as uno } from "./one.js";`: "not supported",
		`export let changing = 1;`:               "not supported",
	} {
		_, err := join(entry)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
