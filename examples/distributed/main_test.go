package main

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/internal/pgtest"
	"github.com/superstep/superstep/internal/temporaltest"
)

func TestCommands(t *testing.T) {
	t.Setenv("TEMPORAL_ADDRESS", temporaltest.New(t).Address(t))
	t.Setenv("DATABASE_URL", pgtest.New(t).DSN(t))
	ctx, stop := context.WithCancel(t.Context())
	worked := make(chan error)
	go func() {
		err := run(ctx, io.Discard, []string{"worker"})
		stop()
		worked <- err
	}()
	defer func() {
		stop()
		if err := <-worked; err != nil {
			t.Error(err)
		}
	}()

	const waiting = `waiting for approval; findings: ["the parcel came back" "the account is in good standing"]`
	for _, step := range [][2]string{
		{"start 42", waiting},
		{"status 42", `paused; next: ["refund"]; scheduled: true`},
		{"approve 42", `refunded {"order":"42"}`},
		{"start 43", waiting},
		{"cancel 43", waiting},
		{"resume 43", waiting},
		{"reject 43", "not refunded: rejected"},
	} {
		var out strings.Builder
		if err := run(ctx, &out, strings.Fields(step[0])); err != nil || out.String() != step[1]+"\n" {
			t.Fatalf("%s: got %q, %v; want %q", step[0], out.String(), err, step[1])
		}
	}
	if err := run(ctx, io.Discard, []string{"start", "42"}); !errors.Is(err, temporal.ErrStarted) {
		t.Errorf("a second start gave %v", err)
	}
	if err := run(ctx, io.Discard, []string{"start"}); err == nil || err.Error() != usage {
		t.Errorf("a start with no order gave %v", err)
	}
}
