package inspect_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/superstep/superstep/budget"
	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/internal/expect"
	"github.com/superstep/superstep/state"
)

func cardOf(in graph.Interrupt) string { return fmt.Sprintf("[data-id=%q]", in.ID) }

// middle returns where an element is, once it takes clicks.
func (b browser) middle(selector string) [2]float64 {
	b.t.Helper()
	b.until("((el) => el && !el.closest('.moving'))(document.querySelector(%q))", selector)
	return eval[[2]float64](b, "((box) => [box.x + box.width / 2, box.y + box.height / 2])(document.querySelector(%q).getBoundingClientRect())", selector)
}

// waitFor returns a func for searcher.during that holds each call until release is closed.
func waitFor(release <-chan struct{}) func(context.Context) {
	return func(ctx context.Context) {
		select {
		case <-release:
		case <-ctx.Done():
		}
	}
}

func TestBrowserMovesNothingUnderThePointer(t *testing.T) {
	t.Parallel()
	store, s := openSQLite(t, ""), &searcher{queries: []string{`{"q":1}`}}
	g := searching(t, store, s)
	first, second, third := pause(t, g, "m")[0], pause(t, g, "n")[0], pause(t, g, "o")[0]
	b := newBrowser(t, store, inspect.WithGraphs(g))
	b.screen(375, 1200, "light")
	b.open("#inbox")
	aim, next := b.middle(on(first, "accept")), b.middle(on(second, "accept"))

	expect.NoError(t, g.Thread("m").Answer(t.Context(), hitl.Requests([]graph.Interrupt{first})[0].Reject("night shift", "a long reason, "+strings.Repeat("and more ", 40))))
	pause(t, g, "a") // It is first by its ID, and still goes last.
	b.see(cardOf(first), "by night shift")
	b.count(".card", 4)
	b.do(chromedp.MouseClickXY(aim[0], aim[1]))
	equal(t, "the second card's place", b.middle(on(second, "accept")), next)

	b.do(chromedp.MouseClickXY(next[0], next[1]))
	b.see(cardOf(second), "The call ran.")
	b.do(chromedp.MouseClickXY(next[0], next[1])) // a second tap
	b.count(".card", 4)

	// Dismissing does move cards, so they take no click until they have been seen.
	equal(t, "a card that has just moved can be hit", eval[bool](b, `(() => {
		document.querySelector(%q).click();
		const el = document.querySelector(%q), box = el.getBoundingClientRect();
		return el.contains(document.elementFromPoint(box.x + 5, box.y + 5));
	})()`, on(first, "dismiss"), on(third, "accept")), false)
	b.count(open+"[data-id]", 2)
	equal(t, "calls", s.calls(), s.queries)
}

func TestBrowserAcceptAllLeavesOutARefusedEdit(t *testing.T) {
	t.Parallel()
	store, s := openSQLite(t, ""), threeQueries()
	g := searching(t, store, s)
	asked := pause(t, g, "t")
	b := newBrowser(t, store, inspect.WithGraphs(g))
	b.open("#inbox")
	b.click(on(asked[0], "edit"))
	b.write(`{"q":""}`)
	b.click(on(asked[0], "submit"))
	b.see(cardOf(asked[0]), "the query is empty")
	b.open("#inbox") // The page forgets the edit, and the store does not.
	b.click(on(asked[1], "accept-all"))
	b.count("dialog .channel", 2)
	b.click("dialog .primary")
	b.see(cardOf(asked[1]), "The call ran.")
	b.see(cardOf(asked[2]), "The call ran.")
	equal(t, "calls", s.calls(), []string{`{"q":"three"}`, `{"q":"two"}`})
}

func TestBrowserSaysWhatCameOfACall(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	gate := hitl.Gate[string]{
		Do: func(context.Context, hitl.Call) (string, error) { return "", errors.New("the bank is closed") },
		Cost: func(c hitl.Call) budget.Amounts {
			var args struct{ Cents int64 }
			_ = json.Unmarshal(c.Args, &args) // The test's arguments are all of this form.
			return budget.Amounts{budget.Cost: args.Cents}
		},
	}
	g := compile(t, graph.New().AddNode("pay", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		_, err := gate.Run(ctx, "pay", hitl.Call{Name: "refund", Args: []byte(`{"cents":1}`)}, hitl.Call{Name: "refund", Args: []byte(`{"cents":2}`)})
		return nil, err
	}).AddEdge(graph.Start, "pay").AddEdge("pay", graph.End), store, budget.WithCaps(budget.Amounts{budget.Cost: 100}))
	asked := pause(t, g, "t")
	b := newBrowser(t, store, inspect.WithGraphs(g))
	b.open("#inbox")
	b.click(on(asked[0], "edit"))
	b.write(`{"cents":500}`)
	b.click(on(asked[0], "submit"))
	b.see(cardOf(asked[0]), "did not run, as it is over budget")
	b.click(on(asked[1], "accept"))
	b.see(cardOf(asked[1]), "The call failed: The bank is closed.")
	b.count(".pill.done", 0)
	b.click("#to-decisions")
	b.see(".records .channel:first-child", "The bank is closed")
	b.see(".records .channel:last-child", "over budget")
	b.count(".records time.exact", 2)
}

// A faultyServer stands between the browser and a handler, and loses what a test tells it to.
type faultyServer struct {
	http.Handler
	// answer, if set, is given each answer in place of the handler.
	answer atomic.Pointer[http.HandlerFunc]
	down   atomic.Bool
}

func (s *faultyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.down.Load() {
		http.Error(w, "down", http.StatusBadGateway)
		return
	}
	if answer := s.answer.Load(); answer != nil && strings.HasSuffix(r.URL.Path, "/answer") {
		(*answer)(w, r)
		return
	}
	s.Handler.ServeHTTP(w, r)
}

func (s *faultyServer) onAnswer(f http.HandlerFunc) { s.answer.Store(&f) }

func TestBrowserSaysWhoWasFirstOnABusyThread(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	store, s := openSQLite(t, ""), threeQueries()
	s.during = waitFor(release)
	g := searching(t, store, s)
	asked := pause(t, g, "t")
	server := &faultyServer{Handler: newHandler(t, store, asReviewer, inspect.WithGraphs(g))}
	b := browse(t, serve(t, server))
	b.open("#inbox")
	b.click(on(asked[0], "accept"))
	b.see(cardOf(asked[0]), "The call has started")

	server.onAnswer(func(w http.ResponseWriter, r *http.Request) {
		server.answer.Store(nil)
		if err := graph.Stored(store, "t").Answer(r.Context(), hitl.Requests(asked)[1].Accept("night shift", "")); err != nil {
			t.Error(err)
		}
		server.ServeHTTP(w, r)
	})
	b.click(on(asked[1], "reject"))
	b.write("no" + kb.Enter)
	b.see(cardOf(asked[1]), "came too late")
	b.click(on(asked[2], "accept"))
	b.see(cardOf(asked[2]), "The call has not started")
	b.see(cardOf(asked[1]), "by night shift")
	close(release)
	b.count(".outcome.done", 3)
	b.see(cardOf(asked[1]), "came too late")
}

func TestBrowserAsksTheStoreAfterALostReply(t *testing.T) {
	t.Parallel()
	store, s := openSQLite(t, ""), &searcher{queries: []string{`{"q":1}`}}
	g := searching(t, store, s)
	in := pause(t, g, "t")[0]
	server := &faultyServer{Handler: newHandler(t, store, asReviewer, inspect.WithGraphs(g))}
	b := browse(t, serve(t, server))
	b.open("#inbox")
	b.click(on(in, "edit"))
	b.write(`{"q":7}`)
	for _, stored := range []bool{false, true} {
		server.onAnswer(func(w http.ResponseWriter, r *http.Request) {
			if stored {
				server.Handler.ServeHTTP(httptest.NewRecorder(), r)
			}
			server.down.Store(true)
			server.ServeHTTP(w, r)
		})
		b.click(on(in, "submit"))
		b.see(cardOf(in), "Checking whether your decision was recorded")
		server.down.Store(false)
		b.see(cardOf(in), map[bool]string{false: "was not recorded", true: "The call ran."}[stored])
	}
	b.see(cardOf(in), "edited")
	b.count(open, 0)
	equal(t, "calls", s.calls(), []string{`{"q":7}`})
}

func TestBrowserInboxListsAThreadThatNothingRuns(t *testing.T) {
	t.Parallel()
	store, s := openSQLite(t, ""), &searcher{queries: []string{`{"q":1}`}}
	g := searching(t, store, s)
	expect.NoError(t, g.Thread("t").Answer(t.Context(), hitl.Requests(pause(t, g, "t"))[0].Accept("night shift", "")))
	b := newBrowser(t, store, inspect.WithGraphs(g))
	b.open("#inbox")
	b.see(".notice", "nothing is running it")
	b.click("[data-act=resume]")
	b.see(".notice", "no longer waits")
	b.click(".thread-link")
	b.see(".thread > header", "done")
	equal(t, "calls", s.calls(), s.queries)
}

func TestBrowserSaysToOpenTheNewAddress(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	start := func(port int) (address string, stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		ready, ended := make(chan string, 1), make(chan error, 1)
		go func() { ended <- inspect.Serve(ctx, store, port, "me", func(url string) { ready <- url }) }()
		select {
		case address = <-ready:
		case err := <-ended:
			t.Fatal(err)
		}
		return address, func() {
			cancel()
			expect.NoError(t, <-ended)
		}
	}
	findChromium(t)
	address, stop := start(0)
	b := browse(t, address)
	b.open("")
	b.see("main", "No threads yet")
	stop()
	b.see("#offline", "cannot be reached")
	host, err := net.ResolveTCPAddr("tcp", strings.Split(address, "/")[2])
	expect.NoError(t, err)
	_, stop = start(host.Port)
	defer stop()
	b.see("#offline", "open the one that the server printed")

	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	expect.NoError(t, err)
	r.Header.Set("Accept", "text/html")
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	expect.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	expect.NoError(t, err)
	equal(t, "a reload", string(text), "not allowed: this address does not work any more; open the one that the server printed when it last started\n")
}

type booking struct {
	Seats uint8
	Price float64
	From  time.Time
	Meal  bool
	Names []string
}

// interview asks for a title, which it refuses if it is short, and then for a booking.
func interview(t testing.TB, store checkpoint.Store) *graph.Graph {
	return compile(t, graph.New(brief).AddNode("ask", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
		title, err := graph.Ask(ctx, graph.Question{Name: "title", Prompt: []byte(`"What is it called?"`), Schema: []byte(`{"type":"string"}`),
			Accept: func(r graph.Reply) error {
				if len(r.Value) < 6 {
					return errors.New("that is too short")
				}
				return nil
			}})
		if err != nil {
			return nil, err
		}
		v, err := hitl.NewQuestion[string, booking]("booking").Ask(ctx, "What shall I book?")
		return state.Update{brief.Write(fmt.Sprintln(string(title.Value), v.Seats, v.Price, v.From.Year(), v.Meal, v.Names))}, err
	}).AddEdge(graph.Start, "ask").AddEdge("ask", graph.End), store, graph.WithName("interview"))
}

// set gives a value to the control that has the label.
func (b browser) set(label, value string) {
	b.t.Helper()
	b.until(`((el) => el && (el.lastChild.value = %q, true))([...document.querySelectorAll("label.field")].findLast((l) => l.textContent.startsWith(%q)))`, value, label)
}

func TestBrowserQuestionsHaveFormsThatKeepTheirText(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := interview(t, store)
	in := pause(t, g, "t")[0]
	b := newBrowser(t, store, inspect.WithGraphs(g))
	b.open("#inbox")
	b.click(on(in, "submit"))
	b.see(".card .problem", "Fill in “Your answer”")
	b.click(".card textarea")
	b.write("大")
	b.click(".thread-link")
	b.marked("ask", "waiting")
	b.until("!history.back()")
	b.until(`document.querySelector(".page .card textarea")?.value === "大"`)
	b.click(on(in, "submit"))
	b.see(cardOf(in), "that is too short")
	b.click(".card textarea")
	b.until(`document.activeElement.value === "大"`)
	b.write("Größe 大")
	b.click(on(in, "submit"))

	b.see(open, "What shall I book?")
	for _, step := range [][3]string{
		{"Meal", "0", "Fill in “From”"},
		{"From", "2031-06-15T10:00", "Fill in “Price”"},
		{"Price", "cheap", "must be a number"},
		{"Price", "2.50", "Fill in “Seats”"},
		{"Seats", "1.5", "must be a whole number"},
		{"Seats", "300", "must be at most 255"},
	} {
		b.set(step[0], step[1])
		b.click(open + " [data-act=submit]")
		b.see(open+" .problem", step[2])
	}
	b.set("Seats", "3")
	b.click("[data-act=add-item]")
	b.write("Ada")
	b.click(open + " [data-act=submit]")
	b.see(".card:last-child", "The thread is done")
	equal(t, "brief", value(t, store, "t", "brief"), `"\"Größe 大\" 3 2.5 2031 true [Ada]\n"`)
}

func TestBrowserFollowsAChangeOfUser(t *testing.T) {
	t.Parallel()
	store := openSQLite(t, "")
	g := asking(t, store)
	pause(t, g, "t")
	var name atomic.Value
	name.Store("first")
	b := browse(t, serve(t, newHandler(t, store, func(*http.Request) (inspect.User, error) {
		return inspect.User{Name: name.Load().(string)}, nil
	}, inspect.WithGraphs(g))))
	b.open("#inbox")
	b.see("#user", "first")
	name.Store("second")
	b.see("#user", "second")
	b.click("[data-act=choose]")
	b.see(".verdict", "by second")
}
