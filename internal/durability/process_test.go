//go:build linux || darwin

package durability

import (
	"bufio"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/graph"
)

var kills = flag.Int("kills", 8, "how many runners TestKilledAtRandom kills on each database")

// A child is this program in another process, playing a role.
type child struct {
	*exec.Cmd
	input io.Closer
	lines *bufio.Scanner
}

func spawn(t *testing.T, role, place string, args ...string) *child {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	c := &child{Cmd: exec.CommandContext(t.Context(), self, args...)}
	c.Env, c.Stderr = append(os.Environ(), roleVariable+"="+role, placeVariable+"="+place), os.Stderr
	c.input, err = c.StdinPipe()
	must(t, err)
	out, err := c.StdoutPipe()
	must(t, err)
	must(t, c.Start())
	t.Cleanup(func() { _ = c.Wait() }) // the test's context has killed it by now
	c.lines = bufio.NewScanner(out)
	return c
}

func (c *child) line() string {
	c.lines.Scan()
	return c.lines.Text()
}

func TestKilledAtRandom(t *testing.T) {
	t.Parallel()
	t.Run("subgraphs", func(t *testing.T) { killAtRandom(t, "job") })
	t.Run("called graphs and the inbox", func(t *testing.T) { killAtRandom(t, "caller") })
}

func killAtRandom(t *testing.T, role string) {
	t.Parallel()
	onDatabases(t, func(t *testing.T, place string) {
		store, want, random := open(t, place), cleanRun(t, longJob), rand.New(rand.NewPCG(1, 2))
		killed, threads := 0, 0
		for ; killed < *kills; threads++ {
			id, w := strconv.Itoa(threads), newWitness(t)
			var answered []string
			for ended := false; !ended; {
				c, left := spawn(t, role, place, id), 1+random.IntN(60)
				for c.lines.Scan() {
					verb, rest, _ := strings.Cut(c.lines.Text(), " ")
					if verb == "run" || verb == "ack" {
						w.say(verb, rest)
					} else if verb == "answered" {
						answered = append(answered, rest)
					} else if ended = true; c.lines.Text() != "end <nil>" {
						t.Fatalf("the runner says %q", c.lines.Text())
					}
					if left--; left == 0 && killed < *kills {
						time.Sleep(time.Duration(random.IntN(1500)) * time.Microsecond) // to land inside commits too
						_ = c.Process.Kill()                                            // it may have just ended
					}
				}
				_ = c.Wait() // the status is read below
				if !ended {
					same(t, "the runner's end", syscall.SIGKILL, c.ProcessState.Sys().(syscall.WaitStatus).Signal())
					killed++
				}
				w.inspect(dump(t, store, id))
			}
			got, err := quiet().thread(t, store, id).State(t.Context())
			must(t, err)
			same(t, "status", checkpoint.Done, got.Status)
			same(t, "the final state", want, got.Values)
			wantFromInbox(t, graph.Stored(store, id), answered)
		}
		t.Logf("%d kills in %d threads", killed, threads)
	})
}

func TestPitfallPauseIsDurableWhenReported(t *testing.T) {
	t.Parallel()
	onDatabases(t, func(t *testing.T, place string) {
		c := spawn(t, "pause", place)
		id := c.line()
		must(t, c.Wait())
		store := open(t, place)
		summary, err := graph.Stored(store, "t").Summary(t.Context())
		must(t, err)
		if summary.Status != checkpoint.Paused || summary.Leased || len(summary.Interrupts) != 1 || summary.Interrupts[0].ID != id {
			t.Fatalf("the runner paused at %q, and the store has %+v", id, summary)
		}
		got, err := finish(t.Context(), always(quiet().thread(t, store, "t")), 1)
		must(t, err)
		same(t, "the final state", cleanRun(t, 1), got)
	})
}

// takeOver resumes a thread that a child holds, as soon as it can.
func takeOver(t *testing.T, store checkpoint.Store, limit time.Duration) {
	t.Helper()
	thread := compile(t, oneNode(writes(trail.Write([]string{"fresh"}))), store).Thread("t")
	_, err := thread.Resume(t.Context())
	wantError(t, err, checkpoint.ErrBusy)
	for deadline := time.Now().Add(limit); errors.Is(err, checkpoint.ErrBusy) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
		_, err = thread.Resume(t.Context())
	}
	must(t, err)
}

func TestKilledRunnersThreadResumesWithinTenSeconds(t *testing.T) {
	t.Parallel()
	onDatabases(t, func(t *testing.T, place string) {
		store, c := open(t, place), spawn(t, "hang", place)
		same(t, "the runner", "inside", c.line())
		must(t, c.Process.Kill())
		takeOver(t, store, 10*time.Second)
	})
}

func TestPitfallConcurrencyRunnerFrozenPastItsLease(t *testing.T) {
	t.Parallel()
	onDatabases(t, func(t *testing.T, place string) {
		store, c := open(t, place), spawn(t, "hang", place, "short")
		same(t, "the runner", "inside", c.line())
		must(t, c.Process.Signal(syscall.SIGSTOP))
		takeOver(t, store, time.Minute)
		before := dump(t, store, "t")
		must(t, c.Process.Signal(syscall.SIGCONT))
		same(t, "the runner", []string{"cancelled: " + checkpoint.ErrLeaseLost.Error(), "end " + checkpoint.ErrLeaseLost.Error()}, []string{c.line(), c.line()})
		same(t, "the thread", before, dump(t, store, "t"))
		values, err := graph.Stored(store, "t").Values(t.Context(), 0)
		must(t, err)
		same(t, "trail", `["fresh"]`, string(values["trail"]))
	})
}

func TestEightProcessesRaceToAnswer(t *testing.T) {
	t.Parallel()
	onDatabases(t, func(t *testing.T, place string) {
		thread := compile(t, oneNode(act), open(t, place)).Thread("t")
		_, err := thread.Invoke(t.Context(), nil)
		id := wantPause(t, err)[0].ID
		var racers []*child
		for i := range 8 {
			racers = append(racers, spawn(t, "answer", place, id, strconv.Itoa(i)))
		}
		for _, c := range racers {
			same(t, "a racer", "ready", c.line())
		}
		for _, c := range racers {
			must(t, c.input.Close())
		}
		var acted []string
		for i, c := range racers {
			switch said := c.line(); said {
			case "acted":
				same(t, "the winner's error", "<nil>", c.line())
				acted = append(acted, strconv.Itoa(i))
			case checkpoint.ErrBusy.Error(), graph.ErrAnswered.Error():
			default:
				t.Errorf("racer %d says %q", i, said)
			}
		}
		got, err := thread.State(t.Context())
		must(t, err)
		replies, err := thread.Replies(t.Context())
		must(t, err)
		same(t, "winners and replies", []int{1, 1}, []int{len(acted), len(replies)})
		same(t, "trail", acted, trail.Get(got.Values))
		same(t, "the reply", acted[0], string(replies[0].Value))
	})
}
