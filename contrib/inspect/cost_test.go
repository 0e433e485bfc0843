package inspect_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/inspect"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/internal/expect"
)

// A meteredStore counts reads of threads, and the threads that it has listed.
type meteredStore struct {
	checkpoint.Store
	reads, listed atomic.Int64
}

func (s *meteredStore) Read(ctx context.Context, thread string, ranges ...checkpoint.Range) (checkpoint.Thread, [][]checkpoint.Record, error) {
	s.reads.Add(1)
	return s.Store.Read(ctx, thread, ranges...)
}

func (s *meteredStore) List(ctx context.Context, q checkpoint.Query) ([]checkpoint.Thread, error) {
	threads, err := s.Store.List(ctx, q)
	s.listed.Add(int64(len(threads)))
	return threads, err
}

func TestDecisionsReadOnlyTheThreadsThatHaveSome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := checkpoint.NewMemory()
		g := asking(t, store)
		var want []string
		for i := range 300 {
			id := fmt.Sprint("t", i)
			in := pause(t, g, id)[0]
			if i%10 == 0 {
				expect.NoError(t, g.Thread(id).Answer(t.Context(), graph.Answer{ID: in.ID, Value: []byte("true")}))
				want = slices.Insert(want, 0, id)
			}
			time.Sleep(time.Second)
		}
		metered := &meteredStore{Store: store}
		c := newClient(t, metered)
		type page struct {
			Records []struct{ Thread string }
			Next    string
		}
		equal(t, "decisions", len(get[page](c, "decisions").Records), 30)
		equal(t, "reads and threads listed", []int64{metered.reads.Swap(0), metered.listed.Swap(0)}, []int64{30, 30})

		// The late pages are past the first list that a request asks for.
		var got []string
		for before := ""; got == nil || before != ""; {
			p := get[page](c, "decisions?limit=1&before="+url.QueryEscape(before))
			if got == nil {
				equal(t, "reads and threads listed for a short page", []int64{metered.reads.Load(), metered.listed.Load()}, []int64{2, 4})
			}
			got, before = append(got, p.Records[0].Thread), p.Next
		}
		equal(t, "threads", got, want)
	})
}

func TestBriefCheckpointDoesNotGrowWithTheState(t *testing.T) {
	store := checkpoint.NewMemory()
	finish(t, counting(t, store, 200, strings.Repeat("x", 1024)), "t")
	c := newClient(t, store)
	c.expect("checkpoint?thread=t&brief", "", 200, `"before":{"score":199}`, `"lengths":{"evidence":199}`)
	if size := c.do(c.request("checkpoint?thread=t&brief", "")).Body.Len(); size > 2048 {
		t.Errorf("it has %d bytes", size)
	}
}

func TestOnlyFilesOfThisVersionAreKept(t *testing.T) {
	address := serve(t, newHandler(t, checkpoint.NewMemory(), asReviewer))
	_, _, page := fetch(t, address)
	_, rest, _ := strings.Cut(page, "assets/page.js")
	version, _, _ := strings.Cut(rest, `"`)
	defer http.DefaultClient.CloseIdleConnections()
	for file, kept := range map[string]bool{"assets/page.js" + version: true, "assets/page.js?v=old": false, "assets/page.js": false, version: false, "api/user" + version: false} {
		response, err := http.Head(address + file)
		expect.NoError(t, err)
		expect.NoError(t, response.Body.Close())
		equal(t, file+" is kept", response.Header.Get("Cache-Control") != "no-store", kept)
	}
}

// A requestLog notes the last segment of each request's path.
type requestLog struct {
	http.Handler
	mu    sync.Mutex
	names []string
}

func (l *requestLog) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	l.names = append(l.names, path.Base(r.URL.Path))
	l.mu.Unlock()
	l.Handler.ServeHTTP(w, r)
}

// take returns what has been asked for since the last call.
func (l *requestLog) take() (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	names, l.names = l.names, nil
	return names
}

func TestBrowserFetchesThreeFilesOnce(t *testing.T) {
	t.Parallel()
	store := checkpoint.NewMemory()
	g := counting(t, store, 5, "line")
	finish(t, g, "t")
	log := &requestLog{Handler: newHandler(t, store, asReviewer, inspect.WithGraphs(g))}
	b := browse(t, serve(t, log))
	for _, want := range [][]string{{"dagre.min.js", "page.css", "page.js"}, nil} {
		b.open("#thread?id=t")
		b.see(".added .key", "4") // the index of the appended item
		var files []string
		for _, name := range log.take() {
			if strings.HasSuffix(name, ".js") || strings.HasSuffix(name, ".css") {
				files = append(files, name)
			}
		}
		equal(t, "files", slices.Sorted(slices.Values(files)), want)
	}
}

func TestBrowserDoesNotReadTheInboxAtEachRefresh(t *testing.T) {
	t.Parallel()
	store := checkpoint.NewMemory()
	finish(t, counting(t, store, 20, "line"), "t")
	log := &requestLog{Handler: newHandler(t, store, asReviewer)}
	b := browse(t, serve(t, log))
	began := time.Now()
	b.open("#thread?id=t")
	for step := 1; step <= 20; step++ {
		b.until(`location.hash = "#thread?id=t&checkpoint=%d"`, step+1)
		b.see(".panel h2", fmt.Sprintf("Step %d ", step))
	}
	reads := slices.DeleteFunc(log.take(), func(name string) bool { return name != "inbox" })
	if due := 1 + int(time.Since(began)/(4*time.Second)); len(reads) > due {
		t.Errorf("the inbox was read %d times, where its poll was due %d times", len(reads), due)
	}
}

func TestBrowserKeepsUpAfterASlowReply(t *testing.T) {
	t.Parallel()
	store := checkpoint.NewMemory()
	g := asking(t, store)
	b := newBrowser(t, store)
	b.open("#inbox")
	b.see("main", "Nothing is waiting")
	b.until("((hours) => (performance.now = () => 3600000 * hours++))(0)") // Each load now seems to take an hour.
	for i := range 2 {
		pause(t, g, fmt.Sprint(i))
		b.count(open, i+1)
	}
}
