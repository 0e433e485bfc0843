package main

import (
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	for to, want := range map[int]string{1: "count 1, total 1\n", 500: "count 500, total 125250\n"} {
		var out strings.Builder
		err := run(t.Context(), &out, to)
		if got := out.String(); err != nil || !strings.HasSuffix(got, want) || strings.Count(got, "\n") != to {
			t.Errorf("to %d: got %q, %v; want a line for each step, ending with %q", to, got, err, want)
		}
	}
	if err := run(t.Context(), nil, 0); err == nil {
		t.Error("counting to 0 succeeded")
	}
}
