package runnertest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// databaseVariable makes the test binary a worker on the database that it names.
const databaseVariable = "SUPERSTEP_TEST_RUNNER"

// An order has a worker submit, signal or answer with a word, which is also the key.
type order struct {
	Verb, Thread, Word string
	Interrupt          string
}

// errands is a graph that meets a timer, a signal and a question.
func errands() *graph.Graph {
	work := func(ctx context.Context, s state.Snapshot) (state.Update, error) {
		time.Sleep(50 * time.Millisecond)
		return mark(ctx, s)
	}
	exit := func(context.Context, state.Snapshot) (state.Update, error) {
		os.Exit(3)
		return nil, nil
	}
	return chain("errands", on("exit", exit), work, sleep(50*time.Millisecond), listen(year), ask, work)
}

// serve is a worker process. It acknowledges each order of its input with the
// text of its error, and ends with its input.
func serve(database string) error {
	ctx := context.Background()
	store, err := open(ctx, database)
	if err != nil {
		return err
	}
	r, err := runner.Start(store, []*graph.Graph{errands()}, runner.WithLease(2*time.Second), runner.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	orders, acknowledgements := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var o order
		err := orders.Decode(&o)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		refusal := ""
		err = o.obey(ctx, r)
		if err != nil {
			refusal = err.Error()
		}
		err = acknowledgements.Encode(refusal)
		if err != nil {
			return err
		}
	}
}

func (o order) obey(ctx context.Context, r *runner.Runner) error {
	switch o.Verb {
	case "submit":
		_, err := r.Submit(ctx, o.Thread, runner.Request{Input: says(o.Word), Key: o.Word})
		return err
	case "signal":
		return webhook.Send(ctx, r, o.Thread, o.Word, o.Word)
	case "answer":
		err := r.Answer(ctx, o.Thread, confirm.Answer(o.Interrupt, o.Word))
		if errors.Is(err, graph.ErrAnswered) && !errors.Is(err, graph.ErrAnswerConflict) {
			return nil // It was stored by a worker that died before it could say so.
		}
		return err
	}
	return nil
}

// A process is a worker, seen from the test.
type process struct {
	command *exec.Cmd

	mu               sync.Mutex // held from an order until its acknowledgement
	orders           *json.Encoder
	acknowledgements *json.Decoder
}

// spawn returns once the worker is taking orders, or has died.
func (r *rig) spawn(database string) *process {
	self, err := os.Executable()
	r.ok(err)
	command := exec.Command(self)
	command.Env = append(os.Environ(), databaseVariable+"="+database, "GORACE=halt_on_error=1")
	command.Stderr = os.Stderr
	input, err := command.StdinPipe()
	r.ok(err)
	output, err := command.StdoutPipe()
	r.ok(err)
	r.ok(command.Start())
	p := &process{command: command, orders: json.NewEncoder(input), acknowledgements: json.NewDecoder(output)}
	r.Cleanup(func() { p.kill() })
	p.send(order{})
	return p
}

// send returns the worker's refusal, if any, and whether it lived to acknowledge.
func (p *process) send(o order) (refusal string, acknowledged bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.orders.Encode(o) != nil {
		return "", false
	}
	err := p.acknowledgements.Decode(&refusal)
	return refusal, err == nil
}

// kill sends SIGKILL, and reports whether the process had lived until then.
func (p *process) kill() bool {
	_ = p.command.Process.Kill() // It may have died already.
	_ = p.command.Wait()
	return p.command.ProcessState.ExitCode() == -1
}
