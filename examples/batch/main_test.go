package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
)

func TestAJobThatIsCutOffGoesOnAndNotesItsFailures(t *testing.T) {
	folder := t.TempDir()
	good := filepath.Join(folder, "good")
	if err := errors.Join(os.WriteFile(good, []byte("abc"), 0o600), os.Symlink("missing", filepath.Join(folder, "bad"))); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		var out strings.Builder
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond) // The bad file then waits for a retry.
		defer cancel()
		if err := run(ctx, store, folder, &out); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want a timeout", err)
		}
		if err := errors.Join(os.Remove(good), run(t.Context(), store, folder, &out)); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(out.String(), `bad" "failed: `) || !strings.Contains(out.String(), `good" "ba7816bf8f01cfea`) {
			t.Errorf("got %s", &out)
		}
	})
}
