package temporaltest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/superstep/superstep/internal/testenv"
)

func TestAServerThatLosesAPortIsStartedAgain(t *testing.T) {
	dir := t.TempDir()
	failsOnce := fmt.Sprintf("#!/bin/sh\n[ -e tried ] && exec %q \"$@\"\n: >tried\necho 'bind: address already in use'\nexit 1\n", testenv.Program(t, "temporal"))
	check(t, os.WriteFile(filepath.Join(dir, "temporal"), []byte(failsOnce), 0o700))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	s := New(t)
	s.Dial(t)
	if _, err := os.Stat(filepath.Join(s.dir, "tried")); err != nil {
		t.Errorf("the first start did not fail: %v", err)
	}
}
