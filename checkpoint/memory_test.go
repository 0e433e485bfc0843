package checkpoint_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/checkpointtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMemoryKeepsTheContract(t *testing.T) {
	if err := checkpointtest.Check(t.Context(), checkpoint.NewMemory()); err != nil {
		t.Error(err)
	}
}
