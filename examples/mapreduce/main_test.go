package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	dir := t.TempDir()
	var names []string
	for i, text := range []string{"\ufeffTea, tea\r\nand milk.", "", "чай and TEA"} {
		names = append(names, filepath.Join(dir, fmt.Sprint(i)))
		if err := os.WriteFile(names[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var out strings.Builder
	const want = "3 tea\n2 and\n1 milk\n1 чай\n"
	if err := run(t.Context(), &out, names); err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", &out, err, want)
	}
	if err := run(t.Context(), &out, append(names, filepath.Join(dir, "missing"))); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("with a missing file got %v", err)
	}
	if err := run(t.Context(), &out, nil); err == nil {
		t.Error("a run with no files succeeded")
	}
}
