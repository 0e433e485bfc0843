package server_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/internal/expect"
)

// BenchmarkStreamedChat is the work of testdata/protocol/load.mjs: a new thread, and a
// reply of 52 tokens, on SQLite, for 64 clients.
func BenchmarkStreamedChat(b *testing.B) {
	store, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "threads.db"))
	expect.NoError(b, err)
	b.Cleanup(func() { store.Close() })
	ann := serve(b, startRunner(b, store)).as("ann", own)
	body := runBody("chat", `"input":{"messages":"`+strings.Repeat("word ", 50)+`"},"stream_mode":["messages-tuple","values"]`)
	b.ReportAllocs()
	b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			ann.ok("POST /threads/"+at(b, ann.ok("POST /threads", ""), "thread_id")+"/runs/stream", body)
		}
	})
}

// BenchmarkOpenStreams holds 10,000 subscriptions to threads of their own, and times a
// run that one of them hears. It reports the server's resident memory, on Linux.
func BenchmarkOpenStreams(b *testing.B) {
	const streams = 10_000
	site, process := startFixtures(b, buildFixtures(b), filepath.Join(b.TempDir(), "threads.db"))
	var last *bufio.Reader
	for i := range streams {
		last = site.watch("POST /threads/"+strconv.Itoa(i)+"/stream/events", `{"channels":["lifecycle"]}`)
	}
	for b.Loop() {
		site.wait(http.StatusOK, strconv.Itoa(streams-1), "counter", `"input":{"count":1}`)
		readUntil(b, last, `"event":"completed","graph_name":"counter"`)
	}
	sizes, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", process.Pid))
	if err != nil {
		return
	}
	pages, err := strconv.Atoi(strings.Fields(string(sizes))[1])
	expect.NoError(b, err)
	b.ReportMetric(float64(pages*os.Getpagesize())/1e6, "MB-resident")
}
