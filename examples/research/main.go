// Research answers a question from the files in a folder, with no model, key or
// network. It searches in three parallel branches, one of which needs approval,
// scores its draft, revises it, and writes a report that cites files and lines.
//
//	go run ./examples/research "how does a context deadline cancel its children"
//
// The run is kept in SQLite. Stop it or kill it at any point, and the same
// command carries on without repeating a search.
package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"go/build"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

type options struct {
	question, dir, out, db string
	approve                bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	o, err := parse(os.Args[1:])
	if err == nil {
		err = run(ctx, o, os.Stdin, os.Stdout)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("stopped; the same command carries on from here")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "\nresearch:", err)
		os.Exit(1)
	}
}

func parse(args []string) (o options, err error) {
	flags := flag.NewFlagSet("research", flag.ExitOnError)
	flags.StringVar(&o.dir, "dir", filepath.Join(build.Default.GOROOT, "src"), "the `folder` to search")
	flags.StringVar(&o.out, "out", "research-report.md", "the Markdown `file` to write")
	flags.StringVar(&o.db, "db", "", "the SQLite `file` that keeps the run (default: one in your cache folder)")
	flags.BoolVar(&o.approve, "approve", false, "say yes to the search that needs approval")
	var words []string
	for len(args) > 0 { // flags may follow the question
		_ = flags.Parse(args) // it exits on an error
		if args = flags.Args(); len(args) > 0 {
			words, args = append(words, args[0]), args[1:]
		}
	}
	if o.question = strings.Join(words, " "); len(termsOf(o.question)) == 0 {
		return o, errors.New(`give a question with something to look for, such as "how does a context deadline cancel its children"`)
	}
	if o.dir, err = filepath.Abs(o.dir); err != nil {
		return o, err
	}
	if _, err := os.ReadDir(o.dir); err != nil {
		return o, fmt.Errorf("-dir must be a folder that can be read: %w", err)
	}
	if o.db == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return o, fmt.Errorf("give -db a file: %w", err)
		}
		o.db = filepath.Join(cache, "superstep", "research.db")
	}
	return o, os.MkdirAll(filepath.Dir(o.db), 0o700)
}

func run(ctx context.Context, o options, in io.Reader, out io.Writer) error {
	store, err := sqlite.Open(ctx, o.db)
	if err != nil {
		return err
	}
	defer store.Close()
	g, err := newGraph(library{o.dir, o.out}).Compile(graph.WithCheckpointer(store), graph.WithBusyWait(time.Minute), limits, graph.WithObserver(progress(out)))
	if err != nil {
		return err
	}
	thread := g.Thread(fmt.Sprintf("%x", sha256.Sum256([]byte(o.dir+"\n"+o.question))))
	result, err := begin(ctx, thread, o.question, out)
	for lines := bufio.NewReader(in); ; {
		paused, ok := errors.AsType[*graph.Paused](err)
		if !ok {
			break
		}
		var answers []graph.Answer
		for _, request := range hitl.Requests(paused.Interrupts) {
			answer, err := decide(ctx, request, o.approve, lines, out)
			if err != nil {
				return err
			}
			answers = append(answers, answer)
		}
		result, err = thread.Resume(ctx, answers...)
	}
	if err == nil {
		fmt.Fprintf(out, "\nWrote %s: %d passages, covering %d%% of the question.\n", o.out, len(draft.Get(result)), verdict.Get(result).Score)
	}
	return err
}

// begin carries on with an unfinished run of the same question, or starts afresh.
func begin(ctx context.Context, thread *graph.Thread, asked string, out io.Writer) (state.Snapshot, error) {
	last, err := thread.Summary(ctx)
	if last.Leased {
		fmt.Fprintln(out, "Waiting for another command that holds this run. One that was killed lets go within seconds.")
	}
	if err == nil && last.Status != checkpoint.Done {
		fmt.Fprintln(out, "Carrying on from where this question was left.")
		return thread.Resume(ctx)
	} else if err == nil {
		err = thread.Delete(ctx)
	}
	if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
		return state.Snapshot{}, err
	}
	return thread.Invoke(ctx, state.Update{question.Write(asked)})
}

// decide asks in the terminal. Anything but a yes is a no, the end of input too.
func decide(ctx context.Context, request hitl.Request, approve bool, lines *bufio.Reader, out io.Writer) (graph.Answer, error) {
	fmt.Fprintf(out, "\nTests and their data can hold secrets, which the report might quote.\nRun %s %s? [y/N] ", request.Call.Name, request.Call.Args)
	if approve {
		fmt.Fprint(out, "y (-approve)\n\n")
		return request.Accept("the -approve flag", ""), nil
	}
	typed := make(chan string, 1)
	go func() {
		line, _ := lines.ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return graph.Answer{}, ctx.Err()
	case line := <-typed:
		if fmt.Fprintln(out); line == "y" || line == "yes" {
			return request.Accept("the terminal", ""), nil
		}
		return request.Reject("the terminal", "the answer was not yes (-approve gives one)"), nil
	}
}

func progress(out io.Writer) func(context.Context, graph.Event) {
	return func(_ context.Context, e graph.Event) {
		switch text, ok := e.Data.(string); {
		case e.Kind == graph.StepStart:
			fmt.Fprintf(out, "step %d: %s\n", e.Step, strings.Join(e.Nodes, ", "))
		case e.Kind == graph.TaskPause:
			fmt.Fprintf(out, "  %-9s needs your approval; the other branches go on\n", e.Node)
		case ok:
			fmt.Fprintf(out, "  %-9s %s\n", e.Node, text)
		}
	}
}
