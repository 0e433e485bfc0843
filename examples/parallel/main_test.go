package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out, "Été ou été"); err != nil {
		t.Fatal(err)
	}
	const want = `step 1: measure and split
step 2: distinct
step 3: summarise
10 characters, 3 words, 2 of them distinct
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
