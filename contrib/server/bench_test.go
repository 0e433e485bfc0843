package server_test

import (
	"bufio"
	"net/http"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/checkpoint/sqlite"
	"github.com/superstep/superstep/contrib/server"
)

// BenchmarkStreamedChat is the work of testdata/protocol/load.mjs: a new thread, and a
// reply of 52 tokens, on SQLite.
func BenchmarkStreamedChat(b *testing.B) {
	store, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "threads.db"))
	check(b, err)
	b.Cleanup(func() { store.Close() })
	ann := serve(b, startRunner(b, store)).as("ann", own)
	body := runBody("chat", `"input":{"messages":"`+strings.Repeat("word ", 50)+`"},"stream_mode":["messages-tuple","values"]`)
	b.ReportAllocs()
	for b.Loop() {
		ann.ok("POST /threads/"+at(b, ann.ok("POST /threads", ""), "thread_id")+"/runs/stream", body)
	}
}

// BenchmarkOpenStreams holds 10,000 subscriptions to threads of their own, over real
// connections. The memory is that of both ends, and it needs 20,000 open files.
func BenchmarkOpenStreams(b *testing.B) {
	const streams = 10_000
	ann := serve(b, startRunner(b, checkpoint.NewMemory()), server.WithLimits(server.Limits{StreamsPerUser: 2 * streams})).as("ann", own)
	inUse := func() float64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse + stats.StackInuse)
	}
	before := inUse()
	var last *bufio.Reader
	for i := range streams {
		last = ann.watch("POST /threads/"+strconv.Itoa(i)+"/stream/events", `{"channels":["lifecycle"]}`)
	}
	held := inUse() - before
	for b.Loop() {
		ann.wait(http.StatusOK, strconv.Itoa(streams-1), "counter", `"input":{"count":1}`)
		readUntil(b, last, `"event":"completed","graph_name":"counter"`)
	}
	b.ReportMetric(held/1e6, "MB-held")
}
