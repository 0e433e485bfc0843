package main

import (
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	for typed, end := range map[string]string{
		"y\n": "shipped", " YES\r\n": "shipped", "y": "shipped",
		"n\n": "released", "\n": "released", "": "released", "yesterday\n": "released",
	} {
		var out strings.Builder
		want := "reserved\nShip 12 teapots? [y/N] " + end + "\n"
		if err := run(t.Context(), strings.NewReader(typed), &out); err != nil || out.String() != want {
			t.Errorf("typing %q gave %q, %v; want %q", typed, &out, err, want)
		}
	}
}
