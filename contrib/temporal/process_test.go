package temporal_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/postgres"
	"github.com/superstep/superstep/contrib/temporal"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/temporaltest"
	"github.com/superstep/superstep/internal/toy"
	"github.com/superstep/superstep/runner"
	"github.com/superstep/superstep/state"
)

// workerVariable makes the test binary a worker, and holds its workerConfig.
const workerVariable = "SUPERSTEP_TEST_WORKER"

type workerConfig struct {
	Address, DSN, Queue string
	Traps               string // a folder: see probe.trap
	Slots, Attempts     int
}

// A note is something that happened in a worker.
type note struct {
	Worker             int
	What, Thread, Node string
	at                 time.Time // when the test heard of it
}

// A probe is how a worker's graphs talk to the test. The zero value is silent.
type probe struct {
	traps    string
	released chan struct{}
}

func (p probe) note(what, thread, node string) {
	if p.traps != "" {
		line, _ := json.Marshal(note{Worker: os.Getpid(), What: what, Thread: thread, Node: node})
		fmt.Printf("%s\n", line)
	}
}

func (p probe) did(ctx context.Context, what string) {
	task, _ := graph.Current(ctx)
	p.note(what, task.Thread, task.Node)
}

// trap holds the first attempt that comes to a task which the test has marked. It
// ignores ctx, as a frozen process would.
func (p probe) trap(ctx context.Context) {
	task, _ := graph.Current(ctx)
	if p.traps != "" && os.Remove(filepath.Join(p.traps, task.Thread+"."+task.Node)) == nil {
		p.did(ctx, "trapped")
		<-p.released
	}
}

func (p probe) observe(_ context.Context, e graph.Event) {
	switch {
	case e.Kind == graph.TaskStart:
		p.note("started", e.Thread, e.Node)
	case e.Kind == graph.TaskEnd && e.Finished:
		p.note("recorded", e.Thread, e.Node)
	case e.Kind == graph.TaskPause:
		p.note("paused", e.Thread, e.Node)
	case e.Kind == graph.RunEnd && errors.Is(e.Err, checkpoint.ErrLeaseLost):
		p.note("fenced", e.Thread, "")
	}
}

// signed writes which process ran it.
func (p probe) signed() *graph.Graph {
	return toy.Chain("signed", toy.Mark, func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		p.trap(ctx)
		return toy.Says(strconv.Itoa(os.Getpid())), nil
	}, toy.Mark).With(graph.WithObserver(p.observe))
}

// deadly takes its worker down.
func deadly() *graph.Graph {
	return toy.Chain("deadly", func(context.Context, state.Snapshot) (state.Update, error) {
		os.Exit(3)
		return nil, nil
	})
}

// serve is a worker process. Its traps open at the first byte of its input, and
// it ends with its input.
func serve(settings string) error {
	var config workerConfig
	if err := json.Unmarshal([]byte(settings), &config); err != nil {
		return err
	}
	store, err := postgres.Open(context.Background(), config.DSN)
	if err != nil {
		return err
	}
	conn, err := client.Dial(temporaltest.Options(config.Address))
	if err != nil {
		return err
	}
	c, err := temporal.New(conn, config.Queue, store, temporal.WithAttempts(config.Attempts))
	if err != nil {
		return err
	}
	p := probe{config.Traps, make(chan struct{})}
	w, err := c.NewWorker(worker.Options{MaxConcurrentActivityExecutionSize: config.Slots},
		p.orders(), p.signed(), deadly(), asking(), expiring(), waiting(), idle(1), idle(20))
	if err != nil {
		return err
	}
	if err := w.Start(); err != nil {
		return err
	}
	p.note("ready", "", "")
	if _, err := os.Stdin.Read(make([]byte, 1)); err == nil {
		close(p.released)
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func asking() *graph.Graph   { return toy.Chain("asking", toy.Mark, toy.Ask) }
func expiring() *graph.Graph { return toy.Chain("expiring", toy.Mark, toy.AskWithin(3*time.Second)) }

// A fleet is worker processes. They share one pipe, so their notes are in order.
type fleet struct {
	*rig
	config  workerConfig
	pipe    *os.File
	workers map[int]*process

	mu      sync.Mutex
	notes   []note
	changed chan struct{} // closed and replaced with each note
}

type process struct {
	*exec.Cmd
	input io.Writer
}

func (r *rig) fleet() *fleet {
	read, write, err := os.Pipe()
	r.ok(err)
	f := &fleet{rig: r, pipe: write, workers: map[int]*process{}, changed: make(chan struct{}),
		config: workerConfig{Address: r.address, DSN: r.dsn, Queue: r.queue, Traps: r.TempDir(), Attempts: runner.DefaultCrashLimit}}
	var reading sync.WaitGroup
	reading.Go(func() {
		for lines := bufio.NewScanner(read); lines.Scan(); {
			n := note{at: time.Now()}
			if err := json.Unmarshal(lines.Bytes(), &n); err != nil {
				r.Errorf("a worker said %q", lines.Text())
			}
			f.mu.Lock()
			f.notes = append(f.notes, n)
			close(f.changed)
			f.changed = make(chan struct{})
			f.mu.Unlock()
		}
	})
	r.Cleanup(func() {
		for id := range f.workers {
			f.kill(id)
		}
		write.Close()
		reading.Wait()
		read.Close()
	})
	return f
}

// add starts a worker, and returns its process ID once it is ready.
func (f *fleet) add() int {
	f.Helper()
	self, err := os.Executable()
	f.ok(err)
	config, err := json.Marshal(f.config)
	f.ok(err)
	p := &process{Cmd: exec.Command(self)}
	p.Env, p.Stdout, p.Stderr = append(os.Environ(), workerVariable+"="+string(config), "GORACE=halt_on_error=1"), f.pipe, os.Stderr
	p.input, err = p.StdinPipe()
	f.ok(err)
	f.ok(p.Start())
	id := p.Process.Pid
	f.workers[id] = p
	f.await(func(n note) bool { return n.What == "ready" && n.Worker == id })
	return id
}

// kill sends SIGKILL.
func (f *fleet) kill(id int) {
	_ = f.workers[id].Process.Kill() // it may have died by itself
	_ = f.workers[id].Wait()
	delete(f.workers, id)
}

func (f *fleet) setTrap(thread, node string) {
	f.ok(os.WriteFile(filepath.Join(f.config.Traps, thread+"."+node), nil, 0o600))
}

// trapped returns the worker that the thread's trap has caught.
func (f *fleet) trapped(thread string) int {
	f.Helper()
	return f.await(func(n note) bool { return n.What == "trapped" && n.Thread == thread }).Worker
}

func (f *fleet) release(id int) {
	_, err := f.workers[id].input.Write([]byte{0})
	f.ok(err)
}

func (f *fleet) seen() ([]note, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clip(f.notes), f.changed
}

func (f *fleet) await(wanted func(note) bool) note {
	f.Helper()
	for from := 0; ; {
		notes, changed := f.seen()
		if i := slices.IndexFunc(notes[from:], wanted); i >= 0 {
			return notes[from+i]
		}
		from = len(notes)
		f.receive(changed)
	}
}

// checkNothingRanAgain fails if a task started after it was recorded. No node of
// these graphs has two tasks in a thread.
func (f *fleet) checkNothingRanAgain() {
	f.Helper()
	notes, _ := f.seen()
	recorded := map[[2]string]bool{}
	for _, n := range notes {
		task := [2]string{n.Thread, n.Node}
		if n.What == "started" && recorded[task] {
			f.Errorf("%v ran again after it was recorded", task)
		}
		recorded[task] = recorded[task] || n.What == "recorded"
	}
}
